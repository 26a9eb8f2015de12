#include <csignal>
#include <fstream>
#include <limits>

#include <fmt/format.h>
#include <zlib.h>
#ifndef _WIN32
#include <sys/resource.h>
#endif

#include <tenure/io.hpp>

#include "support/models.hpp"
#include "support/program.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

#ifndef _WIN32
/// Makes writes fail past a size, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() { ::setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};
#endif

struct Saver {
  [[nodiscard]] Model round_trip(const Model& model) const {
    save_entity(model, file);
    return load_entity(file);
  }

  Scratch folder;
  fs::path file = folder / "model.entity";
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(entity_saving, Saver)

BOOST_AUTO_TEST_CASE(keeps_every_part_of_a_model) {
  using Limits = std::numeric_limits<float>;
  const std::vector<float> odd{-0.0F, Limits::denorm_min(), Limits::infinity(),
                               Limits::quiet_NaN()};
  Model model = make_mlp({3, 2}, {.bias = false});
  model.root.children.emplace_back(
      Stack{{Dense{Parameter({2, 2}, odd), Parameter({2}, {0.1F, 0.2F}), Activation::gelu}},
            {TrainMode(), TrainMode("Tween")},
            3});
  model.train_mode = TrainMode("MeshBP");
  model.metadata = {{"größe", "\"quoted\"\n"}, {"", ""}};

  const Model loaded = round_trip(model);
  BOOST_CHECK(loaded == model);
  BOOST_CHECK(bytes_of(loaded.weights().at("1.0.weight").to_floats()) == bytes_of(odd));
}

BOOST_AUTO_TEST_CASE(keeps_every_kind_of_layer) {
  Model model = rich_model();
  model.root.children.emplace_back(View{{2, 2, 3}});
  model.root.children.emplace_back(
      Parallel{{dense(3, 2)}, Combine::avg, dense(3, 1), 2, {TrainMode("Tween")}, 4});
  BOOST_CHECK(round_trip(model) == model);
}

BOOST_AUTO_TEST_CASE(a_plain_file_has_only_what_welvet_knows) {
  save_entity(rich_model(), file, {.plain = true});
  BOOST_CHECK(load_entity(file) == folded(rich_model()));
  BOOST_CHECK(read_file(file).find("tenure") == std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_plain_file_has_no_rows_that_welvet_would_drop) {
  const View folding{{1, 2, 2}};
  const Dense sum{Parameter({1, 2}, {1, 10})};
  for (const Layer& after : {Layer(sum), Layer(Stack{{sum}}), Layer(Parallel{{sum}})}) {
    check_throws([&] { save_entity({Stack{{folding, after}}}, file, {.plain = true}); },
                 "the View's [1, 2, 2]");
    BOOST_CHECK(!fs::exists(file));
  }
  for (const Stack& root : {Stack{{View{{2, 1, 2}}, sum}}, Stack{{folding, View{{2, 2}}, sum}},
                            Stack{{folding, Parallel{.branches = {sum}, .sequence_length = 2}}}}) {
    save_entity({root}, file, {.plain = true});
    BOOST_CHECK(load_entity(file).root == root);
  }
}

BOOST_AUTO_TEST_CASE(a_large_model_is_saved_and_loaded_without_a_copy) {
  for (const char* name : {"large.entity", "large.safetensors"}) {
    const auto mib =
        split(run_program("tests/io_saver", {"large", name, "64"}, folder.path()).out, ' ');
    BOOST_REQUIRE_EQUAL(mib.size(), 3);
    BOOST_CHECK_EQUAL(mib[0], "64");
    BOOST_CHECK_GT(std::stoi(mib[1]), -16);  // It is -64 if the peak was never measured.
    BOOST_CHECK_LT(std::stoi(mib[1]), 16);
    BOOST_CHECK_LT(std::stoi(mib[2]), 16);
  }
}

BOOST_AUTO_TEST_CASE(ends_with_the_crc32_of_all_before_it) {
  save_entity(make_mlp({3, 2}), file);
  const std::string bytes = read_file(file);
  const std::size_t end = bytes.size() - 4;
  const auto crc = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), end);
  BOOST_CHECK(bytes.substr(end) == bytes_of<std::uint32_t>({static_cast<std::uint32_t>(crc)}));
}

BOOST_AUTO_TEST_CASE(writes_scales_as_welvet_does) {
  const std::map<float, std::string> spellings{
      {0.0060679717F, "0.0060679717"},  {1e-6F, "0.000001"}, {1e-7F, "1e-7"}, {-12.5F, "-12.5"},
      {1e20F, "100000000000000000000"}, {1.5e21F, "1.5e+21"}};
  for (const auto& [scale, spelling] : spellings) {
    const Model model{Stack{{Dense{Parameter({1, 1}, Storage::int8, {std::byte{1}}, scale)}}}};
    BOOST_CHECK(round_trip(model) == model);
    check_contains(read_file(file), fmt::format(R"("scale":{},)", spelling));
  }
}

BOOST_AUTO_TEST_CASE(the_deepest_valid_model_can_be_read_back) {
  Model model = make_mlp({1, 1});
  const auto nest = [&] { model.root = Stack{{Layer(model.root)}}; };
  for (int depth = 1; depth < Model::kMaxDepth; ++depth) nest();
  BOOST_CHECK(round_trip(model) == model);
  nest();
  check_throws([&] { save_entity(model, file); }, "64");
}

BOOST_AUTO_TEST_CASE(a_failure_leaves_the_old_file_and_no_litter) {
  Model model = make_mlp({2, 2});
  save_entity(model, file);
  const std::string before = read_file(file);

  const Checkpoint large{.model = make_mlp({100, 100}), .learning_rates = {1}};
  const std::vector<std::function<void()>> saves{[&] { save_entity(large.model, file); },
                                                 [&] { save_checkpoint(large, file); },
                                                 [&] { save_safetensors(large.model, file); }};
  for (const auto& save : saves) {
#ifdef _WIN32
    const std::ifstream reader(file);  // Windows replaces no file that is open.
    check_throws<FileError>(save, "model.entity: cannot replace");
#else
    const auto limited = [&] {
      const FileSizeLimit limit(10'000);
      save();
    };
    check_throws<FileError>(limited, "model.entity: cannot write: File too large");
#endif
  }
  check_throws([&] { save_entity(Model(), file); }, "no layers");
  model.metadata["note"] = "\xFF";
  check_throws([&] { save_entity(model, file); }, "must be UTF-8");
  BOOST_CHECK(read_file(file) == before);
  BOOST_CHECK_EQUAL(folder.file_count(), 1);
}

#ifndef _WIN32  // MinGW's <filesystem> can make neither.
BOOST_AUTO_TEST_CASE(keeps_a_files_links_and_permissions) {
  constexpr auto kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder.write("real", "old"), kPrivate);
  fs::create_symlink("real", file);
  save_entity(make_mlp({2, 2}), file);
  BOOST_CHECK(fs::is_symlink(file));
  BOOST_CHECK(load_entity(folder / "real") == make_mlp({2, 2}));
  BOOST_CHECK(fs::status(file).permissions() == kPrivate);
}
#endif

BOOST_AUTO_TEST_CASE(a_name_may_be_in_any_script) {
  const fs::path inner = folder / u8"Größe 模型";
  fs::create_directory(inner);
  for (int saves = 1; saves <= 2; ++saves) save_entity(make_mlp({2, saves}), inner / u8"модель");
  BOOST_CHECK(load_model(inner / u8"модель") == make_mlp({2, 2}));
  write_file(inner / u8"ü.npy", npy_file("1, 2", std::vector{3.0F, 4.0F}));
  check_equal(read_inputs(inner / u8"ü.npy").values, {3, 4});
  check_throws<FileError>([&] { std::ignore = load_model(inner / u8"无"); },
                          "无: cannot open: No such file");
}

BOOST_AUTO_TEST_CASE(a_destination_can_be_checked_beforehand) {
  require_writable(file);
  BOOST_CHECK_EQUAL(folder.file_count(), 0);
  check_throws<FileError>([&] { require_writable(folder / "absent/model"); }, "No such file");
  check_throws<FileError>([&] { require_writable(folder.path()); }, "is a folder");
}

BOOST_AUTO_TEST_SUITE_END()
