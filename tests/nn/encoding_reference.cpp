#include "encoding_reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>

namespace tenure::testing {
namespace {

Rows for_each_input(const Rows& x, std::int64_t width,
                    const std::function<double(double, int)>& output) {
  Rows y{x.width * width, {}};
  for (const double input : x.values) {
    for (int index = 0; index < width; ++index) y.values.push_back(output(input, index));
  }
  return y;
}

double legendre(int band, int order, double z) {
  if (band < order) return 0;
  if (band == order) return order == 0 ? 1 : -((2 * order) - 1) * legendre(order - 1, order - 1, z);
  return ((((2 * band) - 1) * z * legendre(band - 1, order, z)) -
          ((band + order - 1) * legendre(band - 2, order, z))) /
         (band - order);
}

/// The entry within its level, and the weight.
std::pair<std::uint32_t, double> corner_of(const HashGrid& grid, std::size_t level, const double* x,
                                           int corner) {
  constexpr std::array<std::uint32_t, 4> kPrimes{1, 2654435761, 805459861, 3674653429};
  const double side = std::ceil(grid.scales[level]) + 1;
  const bool is_hashed = static_cast<double>(grid.entries[level]) < std::pow(side, grid.inputs);
  std::uint32_t index = 0;
  double weight = 1;
  for (int axis = 0; axis < grid.inputs; ++axis) {
    const double position = (grid.scales[level] * x[axis]) + 0.5;
    double t = position - std::floor(position);
    if (grid.interpolation == Interpolation::smoothstep) t = t * t * (3 - (2 * t));
    if (grid.interpolation == Interpolation::nearest) t = 0;
    const int far = (corner >> axis) % 2;
    weight *= far == 1 ? t : 1 - t;
    const auto vertex = static_cast<std::uint32_t>(std::llround(std::floor(position)) + far);
    index = is_hashed ? index ^ (vertex * kPrimes[axis])
                      : index + (vertex * static_cast<std::uint32_t>(std::pow(side, axis)));
  }
  return {index % grid.entries[level], weight};
}

}  // namespace

Rows encode(const Columns& columns, const Rows& x) {
  Rows y{static_cast<std::size_t>(columns.count), {}};
  for (std::size_t row = 0; row < x.count(); ++row) {
    const double* first = &x.values[(row * x.width) + columns.first];
    y.values.insert(y.values.end(), first, first + columns.count);
  }
  return y;
}

Rows encode(const Frequency& frequency, const Rows& x) {
  return for_each_input(x, 2 * frequency.frequencies, [](double input, int index) {
    const double angle = std::ldexp(std::numbers::pi * input, index / 2);
    return index % 2 == 0 ? std::sin(angle) : std::cos(angle);
  });
}

Rows encode(const TriangleWave& wave, const Rows& x) {
  return for_each_input(x, wave.frequencies, [](double input, int index) {
    const double turns = std::ldexp(input, index - 1) + (index / 4.0);
    return (4 * std::abs(turns - std::floor(turns) - 0.5)) - 1;
  });
}

Rows encode(const OneBlob& blob, const Rows& x) {
  return for_each_input(
      x, blob.bins, [bins = static_cast<double>(blob.bins)](double input, int bin) {
        const auto below = [&](double edge) {
          double mass = 0;
          for (const double copy : {-1, 0, 1}) {
            const double u = bins * (edge - input + copy);
            mass += std::clamp(0.5 + (15.0 / 16 * u * (1 - (2 * u * u / 3) + (std::pow(u, 4) / 5))),
                               0.0, 1.0);
          }
          return mass;
        };
        return below((bin + 1) / bins) - below(bin / bins);
      });
}

Rows encode(const SphericalHarmonics& harmonics, const Rows& x) {
  Rows y{static_cast<std::size_t>(harmonics.degree * harmonics.degree), {}};
  for (std::size_t at = 0; at < x.values.size(); at += 3) {
    const std::complex across((2 * x.values[at]) - 1, (2 * x.values[at + 1]) - 1);
    for (int band = 0; band < harmonics.degree; ++band) {
      for (int m = -band; m <= band; ++m) {
        const int order = std::abs(m);
        const double factor =
            std::sqrt(((2 * band) + 1) / (4 * std::numbers::pi) * std::tgamma(band - order + 1) /
                      std::tgamma(band + order + 1));
        const std::complex turned = std::numbers::sqrt2 * std::pow(across, order);
        y.values.push_back(factor * legendre(band, order, (2 * x.values[at + 2]) - 1) *
                           (m == 0  ? 1
                            : m > 0 ? turned.real()
                                    : turned.imag()));
      }
    }
  }
  return y;
}

void each_grid_term(const HashGrid& grid, const Rows& x,
                    const std::function<void(std::size_t, std::size_t, double)>& visit) {
  for (std::size_t row = 0, output = 0; row < x.count(); ++row) {
    for (std::size_t level = 0, offset = 0; level < grid.scales.size();
         offset += grid.entries[level++]) {
      for (int corner = 0; corner < 1 << grid.inputs; ++corner) {
        const auto [entry, weight] = corner_of(grid, level, &x.values[row * x.width], corner);
        for (int feature = 0; feature < grid.features; ++feature)
          visit(output + feature, ((offset + entry) * grid.features) + feature, weight);
      }
      output += grid.features;
    }
  }
}

}  // namespace tenure::testing
