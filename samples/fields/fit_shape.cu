// Learns the signed distance to a mesh, with an eikonal loss, and renders it by sphere tracing.
//
// usage: fit_shape OUT.png IN.obj
#include <chrono>
#include <iomanip>
#include <iostream>
#include <numbers>
#include <numeric>

#include <tenure/memory/launch.cuh>

#include "distance_model.hpp"
#include "image.hpp"
#include "mesh.hpp"
#include "sphere_tracer.cuh"

namespace {

using namespace tenure;
using namespace fields;

constexpr int kSurfacePoints = 1 << 18;
constexpr int kExamples = 3 * kSurfacePoints;
constexpr int kBatch = 1 << 15;
constexpr int kSteps = 2000;
constexpr int kThreads = 256;

/// On the surface, the distance is 0. Off it, the distance is rough, and the normal is zero.
struct Target {
  float distance;
  Vector normal;
};

/// The distance is that to the nearest of the surface's points, and its sign the winding number's.
__global__ void measure(const SurfacePoint* surface, const float* points, Target* targets) {
  const unsigned own = (blockIdx.x * kThreads) + threadIdx.x;
  const Vector point = reinterpret_cast<const Vector*>(points)[own];
  SurfacePoint nearest{};
  float least = INFINITY;
  float solid_angle = 0;
  for (int index = 0; index < kSurfacePoints; ++index) {
    const SurfacePoint other = surface[index];
    const Vector gap = other.point - point;
    const float inverse = rsqrtf(dot(gap, gap));
    solid_angle += dot(gap, other.normal) * inverse * inverse * inverse;
    if (dot(gap, gap) >= least) continue;
    least = dot(gap, gap);
    nearest = other;
  }
  const float sign = solid_angle > 2 * std::numbers::pi_v<float> ? -1 : 1;
  targets[own] = {sign * sqrtf(least), least == 0 ? unit(nearest.normal) : Vector{}};
}

/// Replaces the field's values and slopes by the loss's gradients by them.
__global__ void take_loss(const Target* targets, float* values, float* slopes,
                          float* eikonal_errors) {
  constexpr float kSlopeWeight = 0.02F;
  const unsigned own = (blockIdx.x * kThreads) + threadIdx.x;
  const Target target = targets[own];
  Vector& slope = reinterpret_cast<Vector*>(slopes)[own];
  // A distance rises by 1 for each unit of length. On the surface, its direction is known too.
  const Vector wanted = length(target.normal) > 0 ? target.normal : unit(slope);
  eikonal_errors[own] = fabsf(length(slope) - 1);
  slope = (kSlopeWeight / kBatch) * (slope - wanted);
  // The error counts as a square within 0.002, and by its size beyond.
  values[own] = fminf(fmaxf((values[own] - target.distance) / 0.002F, -1), 1) / kBatch;
}

/// In turn: on the surface, near it, and anywhere in the cube.
std::vector<float> example_points(const std::vector<SurfacePoint>& surface, std::mt19937& random) {
  std::normal_distribution<float> near(0, 0.02F);
  std::uniform_real_distribution<float> anywhere;
  std::vector<float> all;
  for (const auto& [point, normal] : surface) {
    all.insert(all.end(),
               {point.x, point.y, point.z, point.x + near(random), point.y + near(random),
                point.z + near(random), anywhere(random), anywhere(random), anywhere(random)});
  }
  return all;
}

void train(Session& session, const Tensor<float>& points, const DevicePtr<Target>& targets) {
  const Stream& stream = session.stream();
  Tensor<float> values(session.pool(), {kBatch, 1}, stream);
  Tensor<float> slopes(session.pool(), {kBatch, 3}, stream);
  Tensor<float> errors(session.pool(), {kBatch}, stream);
  Tensor<float> ones(session.pool(), {kBatch, 1}, stream);
  fill(ones, 1.0F, stream);
  const auto start = std::chrono::steady_clock::now();
  for (int step = 1; step <= kSteps; ++step) {
    const int first = step * kBatch % kExamples;
    const auto batch = points.view().slice(0, first, kBatch);
    const ForwardPass pass = session.training_forward(batch, values);
    session.input_gradient(batch, ones, slopes);
    launch(stream, kBatch / kThreads, kThreads, take_loss, targets.slice(first, kBatch), values,
           slopes, errors);
    session.backward(pass, values);
    session.input_gradient_backward(batch, ones, slopes, {.mode = GradientMode::accumulate});
    session.set_learning_rate(3e-3 * std::pow(0.01, 1.0 * step / kSteps));
    session.update();

    if (step % (kSteps / 10) != 0) continue;
    const std::vector<float> all = errors.read_to_vec();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::cout << "step " << step << ", " << elapsed.count() << " s: the slope is off 1 by "
              << std::accumulate(all.begin(), all.end(), 0.0) / kBatch << '\n'
              << std::flush;
  }
}

template <class T>
DevicePtr<T> on_gpu(const std::vector<T>& values) {
  DevicePtr<T> copy(Device::cuda(), values.size());
  copy.memcpy(values);
  return copy;
}

Image picture_of(const Model& model, const Stream& stream) {
  const auto parameters = on_gpu(device_parameters(model, DistanceField::kSignature));
  DevicePtr<Vector> colours(Device::cuda(), std::size_t{kPictureSide} * kPictureSide);
  constexpr int kPatches = kPictureSide / kPatchSide;
  launch(stream, dim3(kPatches, kPatches), dim3(kPatchSide, kPatchSide), render, parameters,
         colours);
  Image image{kPictureSide, kPictureSide};
  for (const auto& [red, green, blue] : colours.read_to_vec()) {
    for (const float level : {red, green, blue}) image.append(level);
  }
  return image;
}

void run(std::vector<Triangle> triangles, const std::string& out) {
  fit_into_cube(triangles);
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): runs are to repeat.
  const std::vector<SurfacePoint> surface = sample_surface(triangles, kSurfacePoints, random);

  Model model = distance_model();
  Session session(
      model, Device::cuda(),
      {.optimizer = Adam{.beta2 = 0.99, .epsilon = 1e-12}, .precision = Precision::bf16});
  if (session.precision() != Precision::bf16)
    throw std::runtime_error("it needs a GPU of sm_80 or later");
  const Stream& stream = session.stream();
  const auto points = Tensor<float>::from_values(session.pool(), {kExamples, 3},
                                                 example_points(surface, random), stream);
  DevicePtr<Target> targets(Device::cuda(), kExamples);
  launch(stream, kExamples / kThreads, kThreads, measure, on_gpu(surface), points, targets);

  std::cout << std::setprecision(3);
  train(session, points, targets);
  session.sync_to(model);
  write_png(picture_of(model, stream), out);

  const std::vector<float> values = session.forward(points).read_to_vec();
  double error = 0;
  for (int index = 0; index < kExamples; index += 3) error += std::abs(values[index]);
  std::cout << triangles.size() << " triangles; on them, the field is off 0 by "
            << error / kSurfacePoints << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("give it OUT.png IN.obj");
  run(read_obj(argv[2]), argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "fit_shape: " << error.what() << '\n';
  return 1;
}
