// tests/torch/compare_training.py gives Tenure's own files to the real packages.
#include <cstring>

#include <nlohmann/json.hpp>

#include <tenure/io.hpp>

#include "support/files.hpp"
#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;
using Json = nlohmann::json;

namespace {

/// The network of fixtures/safetensors/generate.py.
Model like_fixture() {
  return {Stack{{dense(3, 5), BatchNorm(5).then(Activation::gelu), Dropout{0.25F},
                 Stack{{Dense::random(5, 4, {Activation::relu, false})}}, dense(4, 2)}}};
}

Json header_of(const fs::path& file) {
  const std::string bytes = read_file(file);
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof(length));
  BOOST_CHECK_EQUAL(length % 8, 0);
  return Json::parse(bytes.substr(sizeof(length), length));
}

constexpr const char* kHeader =
    R"({"0.bias":{"dtype":"F32","shape":[1],"data_offsets":[0,4]},)"
    R"("0.weight":{"dtype":"F32","shape":[1,2],"data_offsets":[4,12]}})";

std::string safetensors_with(const std::string& header) {
  return bytes_of<std::uint64_t>({header.size()}) + header + bytes_of<float>({3, 1, 2});
}

struct Files {
  [[nodiscard]] Model load(std::string_view bytes) const {
    return load_safetensors(folder.write("file", bytes), make_mlp({2, 1}));
  }
  void check_refused(std::string_view bytes, std::string_view cause,
                     const Where& where = Where::current()) const {
    check_throws<FileError>([&] { std::ignore = load(bytes); }, cause, where);
  }
  void check_refused(std::string_view old_part, std::string_view new_part, std::string_view cause,
                     const Where& where = Where::current()) const {
    check_refused(safetensors_with(replaced(kHeader, old_part, new_part)), cause, where);
  }

  Scratch folder;
  fs::path file = folder / "model.safetensors";
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(safetensors, Files)

DEVICE_TEST(a_state_dict_gives_pytorchs_outputs) {
  const Json numbers = Json::parse(read_file(fixture("safetensors/numbers.json")));
  const auto inputs = upload(*this, {4, 3}, numbers.at("inputs").get<std::vector<float>>());
  const std::map<std::string, double> tolerances{
      {"float32", 1e-6}, {"float64", 1e-6}, {"float16", 1e-3}, {"bfloat16", 1e-2}};
  for (const auto& [type, tolerance] : tolerances) {
    const Model model =
        load_safetensors(fixture("safetensors") / (type + ".safetensors"), like_fixture());
    BOOST_CHECK_EQUAL(name_of(model.weights().at("3.0.weight").storage()), type);
    check_close(Session(model, pool, stream).forward(inputs).read_to_vec(),
                numbers.at("outputs").get<std::vector<double>>(), tolerance);
  }
}

// The tolerances above must allow for rounded weights, and so would hide a wrong last bit.
BOOST_AUTO_TEST_CASE(a_state_dict_of_any_type_is_read_exactly) {
  const auto weights_in = [](const std::string& type) {
    return load_safetensors(fixture("safetensors") / (type + ".safetensors"), like_fixture())
        .weights();
  };
  const Weights doubles = weights_in("float64");
  const Weights halves = weights_in("float16");
  const Weights bfloats = weights_in("bfloat16");
  for (const auto& [name, parameter] : weights_in("float32")) {
    BOOST_TEST_INFO_SCOPE(name);
    const std::vector<float> floats = parameter.to_floats();
    check_equal(doubles.at(name).to_doubles(), floats);
    check_equal(halves.at(name).to_floats(), converted<Half>(floats));
    check_equal(bfloats.at(name).to_floats(), converted<BFloat16>(floats));
  }
}

BOOST_AUTO_TEST_CASE(an_export_has_pytorchs_names_shapes_and_types) {
  save_entity(like_fixture(), folder / "widened");
  save_safetensors(load_entity(folder / "widened"), file);
  Json ours = header_of(file);
  Json theirs = header_of(fixture("safetensors/float32.safetensors"));
  BOOST_CHECK_EQUAL(ours.at("__metadata__").at("format"), "pt");
  ours.erase("__metadata__");
  for (Json* header : {&ours, &theirs}) {
    for (Json& tensor : *header) tensor.erase("data_offsets");
  }
  BOOST_CHECK_EQUAL(ours, theirs);
}

BOOST_AUTO_TEST_CASE(an_export_carries_its_architecture_and_notes) {
  Model model = rich_model();
  model.root.children.emplace_back(View{{4, 3}});
  model.metadata = {{"größe", "\"quoted\"\n"}, {"format", "own"}};
  save_safetensors(model, file);
  BOOST_CHECK(load_safetensors(file) == model);
  BOOST_CHECK(load_model(file) == model);
  BOOST_CHECK(load_safetensors(file, model) == model);
}

BOOST_AUTO_TEST_CASE(every_welvet_model_keeps_its_numbers) {
  int count = 0;
  for (const auto& entry : fs::directory_iterator(fixture("welvet"))) {
    if (entry.path().extension() != ".entity") continue;
    BOOST_TEST_INFO_SCOPE(entry.path());
    const Model model = load_model(entry.path());
    save_safetensors(model, file);
    BOOST_CHECK(load_safetensors(file) == model);
    ++count;
  }
  BOOST_CHECK_GT(count, 50);
}

BOOST_AUTO_TEST_CASE(a_file_that_does_not_fit_the_model_is_named) {
  check_equal(load(safetensors_with(kHeader)).weights().at("0.weight").to_floats(), {1, 2});
  check_refused("[1,2]", "[2,1]", "0.weight is [2, 1] where [1, 2] is wanted");
  check_refused("0.bias", "1.bias", R"(the tensor "0.bias" is missing)");
  check_refused("{", R"({"extra":{"dtype":"F32","shape":[0],"data_offsets":[0,0]},)",
                R"(no place for the tensor "extra")");
  check_refused("F32", "I32", R"(the dtype "I32" is not supported)");
  check_throws<FileError>(
      [&] { std::ignore = load_safetensors(folder.write("bare", safetensors_with(kHeader))); },
      "no architecture");
}

BOOST_AUTO_TEST_CASE(modules_of_other_names_are_found_by_order_and_shape) {
  // Each module's weights are all its position in the list, which has the order of the model.
  const auto load_with = [&](const std::vector<std::string>& modules) {
    Json header;
    std::vector<float> numbers;
    for (std::size_t index = 0; index < modules.size(); ++index) {
      const std::size_t outputs = index + 1 < modules.size() ? 2 : 1;
      for (const auto& [name, shape] :
           {std::pair{".weight", Json{outputs, 2}}, {".bias", Json::array({outputs})}}) {
        const std::size_t start = 4 * numbers.size();
        numbers.insert(numbers.end(), outputs * shape.size(), static_cast<float>(index));
        header[modules[index] + name] = {
            {"dtype", "F32"}, {"shape", shape}, {"data_offsets", {start, 4 * numbers.size()}}};
      }
    }
    const std::string text = header.dump();
    folder.write("file", bytes_of<std::uint64_t>({text.size()}) + text + bytes_of(numbers));
    BOOST_CHECK(!has_architecture(folder / "file"));
    return load_safetensors(folder / "file", make_mlp({2, 2, 2, 1})).weights();
  };
  for (const std::vector<std::string>& modules :
       {std::vector<std::string>{"fc1", "fc2", "fc3"},
        {"fc9", "fc10", "classifier"},
        {"module.0", "module.2", "module.4"},
        {"_orig_mod.net.0", "_orig_mod.net.2", "_orig_mod.head"},
        {"1", "3", "5"},
        {"2", "4", "6"}}) {
    const Weights weights = load_with(modules);
    check_equal(weights.at("0.bias").to_floats(), {0, 0});
    check_equal(weights.at("1.weight").to_floats(), {1, 1, 1, 1});
    check_equal(weights.at("2.weight").to_floats(), {2, 2});
  }
  check_throws<FileError>(
      [&] { load_with({"input", "hidden", "output"}); },
      R"(the file has "hidden.bias" [2], "hidden.weight" [2, 2], "input.bias")");
  check_throws<FileError>([&] { load_with({"fc2", "fc3", "fc1"}); }, "do not settle it");
  check_throws<FileError>([&] { load_with({"fc1", "fc2"}); }, R"("fc2.weight" [1, 2])");
}

BOOST_AUTO_TEST_CASE(impossible_sizes_are_refused_before_allocating) {
  check_refused(bytes_of<std::uint64_t>({std::uint64_t{1} << 63}) + "{}", "over the limit");
  check_refused("[4,12]", "[2,10]", R"("0.weight" overlaps)");
  check_refused("[4,12]", "[8,16]", R"("0.weight" follows a gap)");
  check_refused("[4,12]", "[12,4]", "a start and an end");
  check_refused("0.bias", "0.weight", R"(repeats the key "0.weight")");
  check_refused("[1,2]", "[1,3]", "8 bytes are not [1, 3] of F32");
  check_refused("[1,2]", "[4294967296,4294967296]", "too many elements");
  check_refused(R"([1,2],"data_offsets":[4,12])",
                R"([1000000000000,2],"data_offsets":[4,8000000000004])", "truncated");
}

BOOST_AUTO_TEST_CASE(any_cut_or_addition_and_other_files_are_noticed) {
  const std::string whole = safetensors_with(kHeader);
  for (std::size_t at = 9; at < whole.size(); ++at) check_refused(whole.substr(0, at), "truncated");
  check_refused(whole + ' ', "its tensors take 12 bytes, and it has 13");
  check_refused("", "the file is empty");
  check_refused("x,y\n1,2\n3,4\n", "not a safetensors file");
  check_refused("PK\x03\x04 and so on", "torch.save");
}

BOOST_AUTO_TEST_SUITE_END()
