#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include <tenure/internal/fail.hpp>
#include <tenure/nn/parameter.hpp>
#include <tenure/tensor/half.hpp>

namespace tenure {
namespace {

static_assert(std::endian::native == std::endian::little, "stored bytes are used as they are");

struct StorageInfo {
  std::string_view name;
  std::size_t size;
};

StorageInfo info_of(Storage storage) {
  constexpr std::array<StorageInfo, 6> kInfo{{{"float32", 4},
                                              {"float64", 8},
                                              {"float16", 2},
                                              {"bfloat16", 2},
                                              {"fp8e4m3", 1},
                                              {"int8", 1}}};
  const auto index = static_cast<std::size_t>(storage);
  if (index >= kInfo.size()) detail::fail("Storage", index, " is not a storage type");
  return kInfo[index];
}

/// Welvet's E4M3, which has no subnormals and no NaN.
float decode_fp8(std::uint8_t bits) {
  constexpr float kLargest = 448;
  const int exponent = (bits >> 3) & 15;
  const auto eighths = static_cast<float>(8 + (bits & 7));
  const float magnitude =
      exponent == 0 ? 0 : std::min(std::ldexp(eighths, exponent - 10), kLargest);
  return (bits & 0x80) != 0 ? -magnitude : magnitude;
}

template <class Real, class Stored, class Decode = std::identity>
std::vector<Real> decode_each(std::span<const std::byte> bytes, Decode decode = {}) {
  std::vector<Real> values(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, &bytes[i * sizeof(Stored)], sizeof(Stored));
    values[i] = static_cast<Real>(decode(stored));
  }
  return values;
}

template <class Real>
std::vector<Real> decode(const Parameter& parameter) {
  const auto bytes = parameter.bytes();
  switch (parameter.storage()) {
    case Storage::float64:
      return decode_each<Real, double>(bytes);
    case Storage::float16:
      return decode_each<Real, Half>(bytes);
    case Storage::bfloat16:
      return decode_each<Real, BFloat16>(bytes);
    case Storage::fp8e4m3:
      return decode_each<Real, std::uint8_t>(bytes, decode_fp8);
    case Storage::int8:
      return decode_each<Real, std::int8_t>(
          bytes, [&](std::int8_t steps) { return static_cast<float>(steps) * parameter.scale(); });
    case Storage::float32:
      break;
  }
  return decode_each<Real, float>(bytes);
}

std::vector<std::byte> bytes_of(const Shape& shape, const std::vector<float>& values) {
  if (std::cmp_not_equal(values.size(), shape.elements())) {
    detail::fail("Parameter", "the shape ", shape, " needs ", shape.elements(), " values, not ",
                 values.size());
  }
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

}  // namespace

std::size_t size_of(Storage storage) { return info_of(storage).size; }

std::string_view name_of(Storage storage) { return info_of(storage).name; }

Parameter::Parameter(const Shape& shape, const std::vector<float>& values)
    : Parameter(shape, Storage::float32, bytes_of(shape, values)) {}

Parameter::Parameter(const Shape& shape, Storage storage, std::vector<std::byte> bytes, float scale)
    : shape_(shape), storage_(storage), scale_(scale) {
  if (bytes.size() % size_of(storage) != 0 ||
      std::cmp_not_equal(bytes.size() / size_of(storage), shape.elements())) {
    detail::fail("Parameter", bytes.size(), " bytes are not ", shape, " of ", name_of(storage));
  }
  if (!std::isfinite(scale) || scale == 0) {
    detail::fail("Parameter", "the scale must be finite and not zero, but is ", scale);
  }
  bytes_ = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
}

Parameter Parameter::filled(const Shape& shape, float value) {
  return {shape, std::vector<float>(static_cast<std::size_t>(shape.elements()), value)};
}

Parameter Parameter::from_doubles(const Shape& shape, const std::vector<double>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {shape, Storage::float64, {bytes.begin(), bytes.end()}};
}

std::span<const std::byte> Parameter::bytes() const noexcept {
  return bytes_ ? *bytes_ : std::span<const std::byte>();
}

std::vector<float> Parameter::to_floats() const { return decode<float>(*this); }

std::vector<double> Parameter::to_doubles() const { return decode<double>(*this); }

bool operator==(const Parameter& a, const Parameter& b) {
  if (a.shape_ != b.shape_) return false;
  if (a.storage_ == b.storage_ && a.scale_ == b.scale_ &&
      std::ranges::equal(a.bytes(), b.bytes())) {
    return true;
  }
  return std::ranges::equal(a.to_doubles(), b.to_doubles(), [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  });
}

}  // namespace tenure
