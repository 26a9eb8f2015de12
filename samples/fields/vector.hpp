#pragma once

#include <cmath>

#include <tenure/tensor.hpp>

namespace fields {

struct Vector {
  float x;
  float y;
  float z;

  friend TENURE_HOST_DEVICE Vector operator+(Vector a, Vector b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
  }
  friend TENURE_HOST_DEVICE Vector operator-(Vector a, Vector b) {
    return {a.x - b.x, a.y - b.y, a.z - b.z};
  }
  friend TENURE_HOST_DEVICE Vector operator*(float a, Vector b) {
    return {a * b.x, a * b.y, a * b.z};
  }
  friend TENURE_HOST_DEVICE float dot(Vector a, Vector b) {
    return (a.x * b.x) + (a.y * b.y) + (a.z * b.z);
  }
  friend TENURE_HOST_DEVICE Vector cross(Vector a, Vector b) {
    return {(a.y * b.z) - (a.z * b.y), (a.z * b.x) - (a.x * b.z), (a.x * b.y) - (a.y * b.x)};
  }
  friend TENURE_HOST_DEVICE float length(Vector a) { return std::sqrt(dot(a, a)); }
  /// Zero stays zero.
  friend TENURE_HOST_DEVICE Vector unit(Vector a) { return (1 / (length(a) + 1e-30F)) * a; }
};

inline constexpr float kCentre = 0.5F;

}  // namespace fields
