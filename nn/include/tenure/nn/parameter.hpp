#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/api.hpp>
#include <tenure/tensor/shape.hpp>

namespace tenure {

/// How a parameter's numbers are stored. Sessions compute in float32 whatever it is.
enum class Storage : std::uint8_t {
  float32,
  float64,
  float16,
  bfloat16,
  fp8e4m3,  ///< Welvet's E4M3, which has no subnormals and no NaN.
  int8      ///< Times the parameter's scale.
};

/// The bytes of one number.
[[nodiscard]] TENURE_API std::size_t size_of(Storage storage);
/// The enumerator's name, such as "float32".
[[nodiscard]] TENURE_API std::string_view name_of(Storage storage);

/// An immutable array on the host, in the very bytes it was given. Copies share them.
class TENURE_API Parameter {
 public:
  /// No numbers: the shape [0].
  Parameter() = default;
  /// Stored as float32. Throws `InvalidArgument` unless the values fill the shape.
  Parameter(const Shape& shape, const std::vector<float>& values);
  /// Stored as float32, with one value throughout.
  [[nodiscard]] static Parameter filled(const Shape& shape, float value);
  /// Stored as float64. Throws likewise.
  [[nodiscard]] static Parameter from_doubles(const Shape& shape,
                                              const std::vector<double>& values);
  /// Little-endian and row-major. `scale` multiplies int8 values; other types merely keep it.
  /// Throws `InvalidArgument` unless the bytes fill the shape, and the scale is finite and not 0.
  Parameter(const Shape& shape, Storage storage, std::vector<std::byte> bytes, float scale = 1);

  // There is no move, so that a parameter always has the bytes that its shape promises.
  Parameter(const Parameter&) = default;
  Parameter& operator=(const Parameter&) = default;
  ~Parameter() = default;

  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  [[nodiscard]] Storage storage() const noexcept { return storage_; }
  [[nodiscard]] float scale() const noexcept { return scale_; }
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept;

  /// The numbers in row-major order. Only float64 is rounded by `to_floats`.
  [[nodiscard]] std::vector<float> to_floats() const;
  [[nodiscard]] std::vector<double> to_doubles() const;

  /// The same shape and exactly the same numbers, however they are stored. NaN equals NaN.
  friend TENURE_API bool operator==(const Parameter& a, const Parameter& b);

 private:
  Shape shape_{0};
  Storage storage_ = Storage::float32;
  float scale_ = 1;
  std::shared_ptr<const std::vector<std::byte>> bytes_;
};

/// Parameters by name, which is the layer's place in the model and then the parameter's own:
/// "0.weight" for the first layer, "2.1.bias" for the second layer of a stack in third place.
using Weights = std::map<std::string, Parameter, std::less<>>;

}  // namespace tenure
