// Random points on the surface of a mesh.
#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include "vector.hpp"

namespace fields {

using Triangle = std::array<Vector, 3>;

/// Adds the triangles of a face, such as "1/1 2/4 -1/2".
inline bool read_face(std::istream& words, const std::vector<Vector>& vertices,
                      std::vector<Triangle>& triangles) {
  std::vector<Vector> corners;
  for (std::string word; words >> word && !word.starts_with('#');) {
    const std::int64_t number = std::strtoll(word.c_str(), nullptr, 10);
    const std::int64_t index = number < 0 ? std::ssize(vertices) + number : number - 1;
    if (index < 0 || index >= std::ssize(vertices)) return false;
    corners.push_back(vertices[index]);
  }
  for (std::size_t last = 2; last < corners.size(); ++last)
    triangles.push_back({corners[0], corners[last - 1], corners[last]});
  return corners.size() >= 3;
}

/// Reads the vertices and faces of a Wavefront OBJ file.
inline std::vector<Triangle> read_obj(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::system_error(errno, std::generic_category(), path);
  std::vector<Vector> vertices;
  std::vector<Triangle> triangles;
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    std::istringstream words(line.starts_with("\xEF\xBB\xBF") ? line.substr(3) : line);
    std::string kind;
    words >> kind;
    const auto fail = [&](const char* cause) {
      throw std::runtime_error(path + ", line " + std::to_string(number) + ": " + cause);
    };
    if (kind == "v") {
      auto& [x, y, z] = vertices.emplace_back();
      if (!(words >> x >> y >> z)) fail("a vertex needs three numbers");
    } else if (kind == "f" && !read_face(words, vertices, triangles)) {
      fail("a face needs three or more of the vertices before it");
    }
  }
  if (triangles.empty())
    throw std::runtime_error(path + ": it has no faces, as OBJ in UTF-8 with LF or CRLF");
  return triangles;
}

/// Moves the mesh to the middle of the unit cube, within a ball of radius 0.45.
inline void fit_into_cube(std::vector<Triangle>& triangles) {
  Vector low = triangles.front()[0];
  Vector high = low;
  const auto each_corner = [&](const auto& visit) {
    for (Triangle& triangle : triangles) std::ranges::for_each(triangle, visit);
  };
  each_corner([&](Vector own) {
    low = {std::min(low.x, own.x), std::min(low.y, own.y), std::min(low.z, own.z)};
    high = {std::max(high.x, own.x), std::max(high.y, own.y), std::max(high.z, own.z)};
  });
  const Vector middle = 0.5F * (low + high);
  float radius = 0;
  each_corner([&](Vector own) { radius = std::max(radius, length(own - middle)); });
  each_corner([&](Vector& own) {
    own = ((0.45F / radius) * (own - middle)) + Vector{kCentre, kCentre, kCentre};
  });
}

struct SurfacePoint {
  Vector point;
  /// It points out, and its length is the area that the point stands for.
  Vector normal;
};

inline std::vector<SurfacePoint> sample_surface(const std::vector<Triangle>& triangles, int count,
                                                std::mt19937& random) {
  std::vector<double> areas;
  double area = 0;
  double volume = 0;
  for (const auto& [a, b, c] : triangles) {
    area += areas.emplace_back(length(cross(b - a, c - a)) / 2);
    volume += dot(a - Vector{kCentre, kCentre, kCentre}, cross(b - a, c - a));
  }
  if (!(area > 0)) throw std::runtime_error("the mesh has no area");
  // A negative volume means that the faces are wound the other way.
  const auto share = static_cast<float>(std::copysign(area / count, volume));
  std::discrete_distribution<std::size_t> pick(areas.begin(), areas.end());
  std::uniform_real_distribution<float> fraction;
  std::vector<SurfacePoint> all(count);
  for (SurfacePoint& own : all) {
    const auto& [a, b, c] = triangles[pick(random)];
    const float out = std::sqrt(fraction(random));
    own = {a + (out * ((b - a) + (fraction(random) * (c - b)))), share * unit(cross(b - a, c - a))};
  }
  return all;
}

}  // namespace fields
