#include <fmt/format.h>

#include <tenure/io.hpp>

#include "support/files.hpp"
#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

constexpr std::string_view kNode = R"({"type":"Dense","activation":"ReLU","weight":"w"})";

/// The least that Welvet accepts for a Dense of two inputs, one output and a bias.
std::string small_header() {
  return fmt::format(R"({{"cameral":{{"root":{{"type":"Stack","children":[{}]}}}},"blobs":[)"
                     R"({{"path":"w","offset":0,"length":8,"dtype":"float32","rows":1,"cols":2}},)"
                     R"({{"path":"w.bias","offset":8,"length":8,"dtype":"float64"}}]}})",
                     kNode);
}

std::string file_with(const std::string& header) {
  return std::string("ENTITY\0\0\1\0\0\0", 12) + bytes_of<std::uint64_t>({header.size()}) + header +
         bytes_of<float>({1, 2}) + bytes_of<double>({3});
}

std::string edited(std::string_view old_part, std::string_view new_part) {
  return file_with(replaced(small_header(), old_part, new_part));
}

std::string saved_model() {
  const Scratch folder;
  Model model{Stack{{Dense::random(2, 1), BatchNorm(1)}}};
  model.metadata["note"] = "x";
  save_checkpoint(Session(model, Device::cpu(), {.optimizer = Adagrad{}}).checkpoint(),
                  folder / "model");
  return read_file(folder / "model");
}

/// The small model, with its Dense as the one branch of a Parallel with these keys.
std::string in_parallel(std::string_view keys) {
  return edited(kNode, fmt::format(R"({{"type":"Parallel",{},"branches":[{}]}})", keys, kNode));
}

struct Loader {
  [[nodiscard]] Model load(std::string_view bytes) const {
    return load_entity(folder.write("model", bytes));
  }
  void check_refused(std::string_view bytes, std::string_view cause,
                     const Where& where = Where::current()) const {
    check_throws<FileError>([&] { std::ignore = load(bytes); }, cause, where);
  }

  Scratch folder;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(entity_loading, Loader)

BOOST_AUTO_TEST_CASE(takes_what_welvet_tolerates) {
  const Model expected{
      Stack{{Dense{Parameter({1, 2}, {1, 2}), Parameter({1}, {3}), Activation::relu}}},
      TrainMode()};
  BOOST_CHECK(load(file_with(small_header())) == expected);
  BOOST_CHECK(load(file_with(small_header() + " \n") + "trailing bytes") == expected);
  BOOST_CHECK(load(edited(R"("blobs":[)", R"("new":[1],"blobs":[{"path":"x","offset":999},)")) ==
              expected);
  BOOST_CHECK(load(edited(R"("float32")", R"(" F32 ","format":null,"scale":0)")) == expected);
  BOOST_CHECK(load(edited(R"("ReLU")", R"("0","in":77)")) == expected);
}

BOOST_AUTO_TEST_CASE(refuses_what_welvet_would_guess_at) {
  check_refused(edited("ReLU", "relu"), R"(the activation "relu" is unknown)");
  check_refused(edited("float32", "float31"), R"(the dtype "float31" is not supported)");
  check_refused(edited("float64", "float32"), "a bias must be float64");
  check_refused(edited(R"("rows")", R"("Rows")"), R"("Rows" must be spelt "rows")");
  check_refused(edited(R"("rows":1)", R"("rows":1,"rows":1)"), R"(repeats the key "rows")");
  check_refused(edited("w.bias", "w"), R"(the path "w" is repeated)");
}

BOOST_AUTO_TEST_CASE(refuses_impossible_sizes_before_allocating) {
  std::string endless = file_with(small_header());
  endless.replace(12, 8, bytes_of<std::uint64_t>({std::uint64_t{1} << 63}));
  check_refused(endless, "a header of 9223372036854775808 bytes is over the limit");
  check_refused(edited(R"("cols":2)", R"("cols":3)"), "8 bytes, which is not [1, 3]");
  check_refused(edited(R"("length":8,"dtype":"float32","rows":1)",
                       R"("length":8000000000000,"dtype":"float32","rows":1000000000000)"),
                "truncated");
  check_refused(edited(R"("rows":1)", R"("rows":9223372036854775807)"), "no matrix has");
  check_refused(edited(R"("offset":8)", R"("offset":18446744073709551615)"), "truncated");
  check_refused(edited(R"("offset":8)", R"("offset":4)"), R"("w.bias" overlaps "w")");
  check_refused(edited(R"("offset":8)", R"("offset":-8)"), "must be an unsigned integer");
  check_refused(file_with(std::string(100'000, '[')), "nested over 256 deep");
}

BOOST_AUTO_TEST_CASE(any_train_mode_loads_and_only_training_refuses_it) {
  for (const std::string name : {"Freeze", "Shadow", "Adversarial", "Memory", "Not yet invented"}) {
    const Model model = load(edited(
        R"("root":{)", fmt::format(R"("train_mode":"{0}","root":{{"child_modes":["{0}"],)", name)));
    BOOST_CHECK_EQUAL(model.train_mode.name(), name);
    BOOST_CHECK_EQUAL(model.root.child_modes.at(0).name(), name);
    save_entity(model, folder / "again");
    BOOST_CHECK(load_entity(folder / "again") == model);
    BOOST_CHECK_NO_THROW(Session(model, Device::cpu()));
    check_throws([&] { Session(model, Device::cpu(), {.optimizer = Sgd{}}); }, name);
  }
}

BOOST_AUTO_TEST_CASE(refuses_a_broken_structure) {
  check_refused(edited(kNode, ""), "the root has no layers");
  check_refused(edited(R"("weight":"w")", R"("weight":"v")"), R"(the blob "v" is missing)");
  check_refused(edited(R"("rows":1)", R"("rows":1.0)"), R"("rows" must be an integer)");
  check_refused(edited(R"("root")", R"("train_mode":"\u001b","root")"), "a control character");
  check_refused(edited("]}}", "]}"), "not valid JSON");
  check_refused(replaced(file_with(small_header()), "\1", "\2"), "version 2 is not supported");
}

BOOST_AUTO_TEST_CASE(checks_what_parallel_and_view_nodes_say) {
  BOOST_CHECK_EQUAL(load(in_parallel(R"("in":2,"out":9,"out_feat":1)")).outputs(), 1);
  check_refused(in_parallel(R"("in":3)"), R"("in" is 3 but the layer gets 2 inputs)");
  check_refused(in_parallel(R"("in":2,"out_feat":2)"), R"("out_feat" is 2)");
  check_refused(in_parallel(R"("in":2,"combine":"Add")"), R"(the combine mode "Add" is unknown)");
  check_refused(in_parallel(R"("in":2,"combine":"filter")"), "a filter with no gate");
  check_refused(in_parallel(R"("in":2,"gate":"w")"), "is shared");
  check_refused(in_parallel(R"("in":2,"seq_len":-1)"), "sequences of -1 rows");
  const auto with_view = [](const char* shape) {
    return edited(kNode, fmt::format(R"({{"type":"View","shape":{}}},{})", shape, kNode));
  };
  BOOST_CHECK_EQUAL(load(with_view("[3,2]")).outputs(), 1);
  for (const char* shape : {"[]", "[0,2]", "[-1,2]", "[2.5]", "[4294967296,4294967296,2]"}) {
    check_refused(with_view(shape), "model: ");
  }
}

BOOST_AUTO_TEST_CASE(says_what_else_a_path_is) {
  check_refused("", "the file is empty");
  check_refused("x,y\n1,2\n", "this is not an ENTITY file");
  check_throws<FileError>([&] { std::ignore = load_entity(folder / "absent"); },
                          "absent: cannot open: No such file");
  check_throws<FileError>([&] { std::ignore = load_entity(folder.path()); }, "is a folder");
}

BOOST_AUTO_TEST_CASE(notices_any_cut_flip_or_addition) {
  const std::string whole = saved_model();
  BOOST_CHECK_EQUAL(load(whole).metadata.at("note"), "x");
  for (std::size_t at = 1; at < whole.size(); ++at) check_refused(whole.substr(0, at), "truncated");
  for (std::size_t at = 0; at < whole.size(); ++at) {
    for (const int bits : {0x01, 0x20, 0xFF}) {
      std::string flipped = whole;
      flipped[at] = static_cast<char>(flipped[at] ^ bits);
      BOOST_TEST_INFO_SCOPE("byte " << at);
      check_refused(flipped, "model: ");
    }
  }
  check_refused(whole + '\0', "goes on after its checksum");
}

BOOST_AUTO_TEST_CASE(wants_the_extras_whole_and_of_a_known_version) {
  const std::string whole = saved_model();
  check_refused(replaced(whole, R"("tenure":)", R"("future":)"), "a checksum but no");
  check_refused(replaced(whole, "tenure.checksum", "tenure.anything"), "key but no checksum");
  check_refused(replaced(whole, R"("version":1)", R"("version":2)"), "the version is 2");
}

BOOST_AUTO_TEST_SUITE_END()
