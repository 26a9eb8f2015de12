// Renders a signed distance field, which it evaluates inside its own kernel.
#pragma once

#include "distance_field.cuh"
#include "vector.hpp"

namespace fields {

inline constexpr int kPictureSide = 768;
inline constexpr int kPatchSide = 8;

/// A warp's threads call the network together, so each goes on until all are done.
class SphereTracer {
 public:
  __device__ explicit SphereTracer(const unsigned* parameters) : field_{parameters} {}

  __device__ float distance(Vector point) const {
    float result[1];
    field_({point.x, point.y, point.z}, result);
    return result[0];
  }

  /// Moves the point along a ray, within the ball that holds the shape. Says whether it has hit.
  __device__ bool march(Vector& point, Vector direction) const {
    constexpr float kClose = 5e-4F;
    const Vector middle = Vector{kCentre, kCentre, kCentre} - point;
    const float nearest = dot(middle, direction);
    const float half_chord = sqrtf(fmaxf(0.24F - dot(middle, middle) + (nearest * nearest), 0));
    float along = nearest - half_chord;
    bool has_hit = false;
    const auto goes_on = [&] { return !has_hit && along < nearest + half_chord; };
    for (int turn = 0; turn < 256 && __any_sync(~0U, goes_on() ? 1 : 0) != 0; ++turn) {
      const float gap = distance(point + (along * direction));
      if (!goes_on()) continue;
      has_hit = gap < kClose;
      along += 0.8F * gap;
    }
    point = point + (along * direction);
    return has_hit;
  }

  /// From the differences across a tetrahedron.
  __device__ Vector normal(Vector point) const {
    Vector sum{};
#pragma unroll 1
    for (int corner = 0; corner < 4; ++corner) {
      const float x = corner % 2 == 0 ? 1 : -1;
      const float y = corner / 2 == 0 ? 1 : -1;
      sum = sum + (distance(point + (2.5e-3F * Vector{x, y, x * y})) * Vector{x, y, x * y});
    }
    return unit(sum);
  }

 private:
  DistanceField field_;
};

/// A thread for each pixel.
static __global__ void render(const unsigned* parameters, Vector* colours) {
  const unsigned column = (blockIdx.x * kPatchSide) + threadIdx.x;
  const unsigned row = (blockIdx.y * kPatchSide) + threadIdx.y;
  const auto from_middle = [](unsigned pixel) {
    return ((static_cast<float>(pixel) + 0.5F) / kPictureSide) - 0.5F;
  };
  const Vector ahead = unit(Vector{0.3F, -0.3F, -1});
  const Vector right = unit(cross(ahead, Vector{0, 1, 0}));
  const Vector ray = unit(ahead + (0.45F * from_middle(column) * right) +
                          (0.45F * from_middle(row) * cross(ahead, right)));

  const SphereTracer tracer(parameters);
  Vector point = Vector{kCentre, kCentre, kCentre} - (2 * ahead);
  const bool has_hit = tracer.march(point, ray);
  const Vector normal = tracer.normal(point);
  const float sun = fmaxf(0, dot(normal, unit(Vector{-0.7F, 0.8F, 0.6F})));
  // Where the field grows slowly along the normal, other parts of the shape shade the sky.
  const float sky = __saturatef(tracer.distance(point + (0.03F * normal)) / 0.03F);
  const Vector lit = (sun * Vector{0.65F, 0.52F, 0.36F}) + (sky * Vector{0.25F, 0.27F, 0.33F});
  colours[(row * kPictureSide) + column] = has_hit ? lit : Vector{1, 1, 1};
}

}  // namespace fields
