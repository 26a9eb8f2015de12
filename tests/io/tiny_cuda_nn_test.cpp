#include <cmath>
#include <numeric>

#include <nlohmann/json.hpp>

#include <tenure/io.hpp>

#include "support/files.hpp"
#include "support/models.hpp"
#include "support/program.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

/// The numbers that the fixtures were made with.
std::vector<float> hashed_values(std::uint32_t first, std::size_t count, float gain = 1) {
  std::vector<float> all;
  for (std::uint32_t index = first; all.size() < count; ++index) {
    std::uint32_t hash = index * 2246822519U;
    hash = (hash ^ (hash >> 15)) * 2654435761U;
    all.push_back(gain * ((static_cast<float>(hash >> 22) / 1024) - 0.5F));
  }
  return all;
}

std::vector<float> end_to_end(const nlohmann::json& rows) {
  std::vector<float> all;
  for (const std::vector<float> row : rows) all.insert(all.end(), row.begin(), row.end());
  return all;
}

std::vector<float> outputs_of(const std::string& config, const std::vector<float>& x,
                              std::int64_t outputs, const std::vector<float>& parameters) {
  const OnDevice cpu(Device::cpu());
  const Model model = from_tiny_cuda_nn(config, {std::ssize(x), outputs, parameters});
  return Session(model, cpu.device).forward(upload(cpu, {1, std::ssize(x)}, x)).read_to_vec();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(tiny_cuda_nn)

DEVICE_TEST(gives_its_outputs_and_input_gradients) {
  int cases = 0;
  for (const std::string& line : split(read_file(fixture("fields/tiny-cuda-nn.jsonl")), '\n')) {
    const auto own = nlohmann::json::parse(line);
    BOOST_TEST_INFO_SCOPE(own["name"]);
    const std::int64_t inputs = own["n_input_dims"];
    const std::int64_t outputs = own["n_output_dims"];
    const std::vector<float> parameters = hashed_values(0, own["n_params"], own["gain"]);
    Session session(from_tiny_cuda_nn(line, {inputs, outputs, parameters}), pool, stream);
    const auto x = upload(*this, {6, inputs}, end_to_end(own["x"]));
    const bool has_network = own.contains("network");
    const bool is_fine = parameters.size() > 500'000;
    check_close(session.forward(x).read_to_vec(), end_to_end(own["y"]),
                has_network ? 2e-3
                : is_fine   ? 1e-3
                            : 2e-5);

    // The first two rows are corners, where a gradient may be one-sided.
    Tensor<float> slopes(pool, {4, inputs}, stream);
    const std::vector<std::vector<float>> upstream(4, hashed_values(1, outputs));
    session.input_gradient(x.slice(0, 2, 4), upload(*this, {4, outputs}, end_to_end(upstream)),
                           slopes);
    const std::vector<float> expected = end_to_end(own["dx"]);
    BOOST_CHECK_LT(relative_error(slopes.read_to_vec(), std::span(expected).subspan(2 * inputs)),
                   has_network ? 5e-3
                   : is_fine   ? 1e-3
                               : 2e-5);
    ++cases;
  }
  BOOST_CHECK_EQUAL(cases, 13);
}

BOOST_AUTO_TEST_CASE(padding_is_ones_but_after_a_grid_and_comes_before_harmonics) {
  // One matrix, whose first output is the padded inputs times 1, 2, 3 and so on.
  std::vector<float> ramp(256);
  std::iota(ramp.begin(), ramp.begin() + 16, 1.0F);
  const std::string network = R"("network": {"otype": "CutlassMLP", "n_hidden_layers": 0}})";
  check_close(outputs_of("{" + network, {5, 7}, 1, ramp), {5 + 14 + 133});
  check_close(outputs_of(R"({"encoding": {"otype": "sphericalharmonics", "degree": 1},)" + network,
                         {0, 0, 0}, 1, ramp),
              {120 + (16 * 0.28209479)});

  // A grid's outputs start at a multiple of its features.
  const std::string both = R"({"encoding": {"otype": "Composite", "nested": [
      {"otype": "Identity", "n_dims_to_encode": 1, "scale": 2, "offset": 1},  // A comment.
      {"otype": "DenseGrid", "n_levels": 1, "base_resolution": 2}]})";
  check_close(outputs_of(both + "}", {4, 0.3F, 0.3F}, 0, std::vector<float>(16, 10)),
              {9, 1, 10, 10});
  ramp.resize(256 + 16, 10);
  check_close(outputs_of(both + "," + network, {4, 0.3F, 0.3F}, 1, ramp), {9 + 2 + 30 + 40});
}

BOOST_AUTO_TEST_CASE(its_softplus_and_squareplus_are_ten_times_as_sharp) {
  std::vector<float> ones(512);
  ones[0] = ones[256] = 1;
  const double hidden = std::log1p(std::exp(-1.0)) / 10;
  check_close(
      outputs_of(R"({"network": {"n_neurons": 16, "n_hidden_layers": 1, "activation": "Softplus",
                                        "output_activation": "Squareplus"}})",
                 {-0.1F}, 1, ones),
      {((10 * hidden) + std::sqrt((100 * hidden * hidden) + 4)) / 20});
}

BOOST_AUTO_TEST_CASE(without_parameters_they_are_drawn) {
  const char* config =
      R"({"encoding": {"otype": "HashGrid", "log2_hashmap_size": 8}, "network": {"n_neurons": 64}})";
  const Model model = from_tiny_cuda_nn(config, {.inputs = 3, .outputs = 2});
  check_close(std::ranges::max(model.weights().at("1.weight").to_floats()), std::sqrt(6.0 / 96),
              1e-2);
  check_close(std::ranges::max(model.weights().at("0.weight").to_floats()), 1e-4, 1e-6);
  BOOST_CHECK(model != from_tiny_cuda_nn(config, {.inputs = 3, .outputs = 2, .seed = 1}));
}

BOOST_AUTO_TEST_CASE(what_tenure_lacks_is_refused_by_name) {
  const auto check_refused = [](const std::string& config, const char* cause) {
    check_throws([&] { std::ignore = outputs_of(config, {0, 0}, 1, {1, 2, 3}); }, cause);
  };
  const auto grid_with = [](const std::string& key) {
    return R"({"encoding": {"otype": "Grid", )" + key + "}}";
  };
  check_refused(grid_with(R"("type": "Tiled")"),
                R"(in encoding, "type": "Tiled" is not supported)");
  check_refused(grid_with(R"("hash": "Prime")"), R"("hash": "Prime" is not supported)");
  check_refused(grid_with(R"("stochastic_interpolation": true)"), "stochastic_interpolation");
  check_refused(grid_with(R"("n_levels": 2.5)"), "must be a whole number");
  check_refused(grid_with(R"("per_level_scale": [])"), "an array must be a number");
  check_refused(R"({"encoding": {"otype": "Composite", "nested": [{"otype": "NRC"}]}})",
                R"(in encoding.nested[0], "otype": "NRC")");
  check_refused(R"({"encoding": {"otype": "Composite", "reduction": "Sum"}})", "reduction");
  check_refused(R"({"encoding": {"otype": "Composite", "nested": [{"n_dims_to_encode": 3}]}})",
                "takes 3 inputs from input 0 of 2");
  check_refused(R"({"encoding": {"otype": "SphericalHarmonics"}})", "the model takes 3");
  check_refused(R"({"network": {"activation": "GELU"}})", "Tenure has None, ReLU");
  check_refused(R"({"network": {"n_neurons": 16, "n_hidden_layers": 1}})",
                "there are 3 parameters, but the network needs 512");
  check_refused(R"({"otype": "HashGrid"})", "neither an \"encoding\"");
  check_refused("{", "is not JSON");
  check_refused(std::string(100, '[') + std::string(100, ']'), "nested over 32 deep");
}

BOOST_AUTO_TEST_CASE(encodings_are_saved_whole_as_nodes_that_welvet_refuses) {
  const Scratch folder;
  Model model = load_model(fixture("fields/encodings.safetensors"));
  BOOST_CHECK(model == field_model());
  model.root.children.emplace_back(
      HashGrid::random(3, {.log2_entries = 5, .per_level_scale = 1.38191288F}));
  save_entity(model, folder / "field.entity");
  save_safetensors(model, folder / "field.safetensors");
  for (const char* name : {"field.entity", "field.safetensors"})
    BOOST_CHECK(load_model(folder / name) == model);
  for (const char* kind :
       {"HashGrid", "Columns", "Frequency", "OneBlob", "TriangleWave", "SphericalHarmonics"})
    check_contains(read_file(folder / "field.entity"), std::string("\"tenure.") + kind + '"');
}

BOOST_AUTO_TEST_SUITE_END()
