#include <cmath>

#include <zlib.h>

#include <tenure/io.hpp>

#include "support/files.hpp"
#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

std::string two_images() { return idx_file(0x08, {2, 1, 2}, {"\x00\x33\x66\xFF", 4}); }

struct Reader {
  [[nodiscard]] HostMatrix inputs(std::string_view bytes) const {
    return read_inputs(folder.write("data", bytes));
  }
  [[nodiscard]] Targets targets(std::string_view bytes) const {
    return read_targets(folder.write("data", bytes));
  }
  void check_refused(std::string_view bytes, std::string_view cause,
                     const Where& where = Where::current()) const {
    check_throws<FileError>([&] { std::ignore = inputs(bytes); }, cause, where);
  }
  [[nodiscard]] std::string gzipped(std::string_view bytes) const {
    gzFile file = gzopen((folder / "packed").string().c_str(), "wb");
    gzfwrite(bytes.data(), 1, bytes.size(), file);
    gzclose(file);
    return read_file(folder / "packed");
  }

  Scratch folder;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(data_files, Reader)

BOOST_AUTO_TEST_CASE(idx_images_are_divided_by_255_and_labels_are_not) {
  for (const std::string& file :
       {two_images(), gzipped(two_images()),
        gzipped(two_images().substr(0, 5)) + gzipped(two_images().substr(5))}) {
    const HostMatrix images = inputs(file);
    BOOST_CHECK(images.rows == 2 && images.columns == 2);
    check_close(images.values, {0, 0.2, 0.4, 1}, 1e-7);
  }
  check_equal(std::get<Labels>(targets(idx_file(0x08, {2}, "\x09\xFF"))), {9, 255});
}

BOOST_AUTO_TEST_CASE(other_idx_numbers_are_big_endian_and_unscaled) {
  check_equal(inputs(idx_file(0x09, {1, 1}, "\xFE")).values, {-2});
  check_equal(inputs(idx_file(0x0B, {1, 1}, "\xFE\x01")).values, {-511});
  check_equal(inputs(idx_file(0x0C, {1, 1}, {"\0\1\0\2", 4})).values, {65'538});
  check_equal(inputs(idx_file(0x0D, {1, 1}, {"\xC0\x20\0\0", 4})).values, {-2.5});
  check_equal(inputs(idx_file(0x0E, {1, 1}, {"\xC0\x04\0\0\0\0\0\0", 8})).values, {-2.5});
}

BOOST_AUTO_TEST_CASE(numpys_types_orders_and_versions_read_alike) {
  for (const std::string kind :
       {"u1", "i2_big", "u8", "f2", "f8_big", "fortran", "version2", "version3"}) {
    BOOST_TEST_INFO_SCOPE(kind);
    const HostMatrix matrix = read_inputs(fixture("npy/counting_" + kind + ".npy"));
    BOOST_CHECK(matrix.rows == 2 && matrix.columns == 6);
    check_equal(matrix.values, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  }
}

BOOST_AUTO_TEST_CASE(a_file_of_many_chunks_is_read_whole) {
  const std::vector<float> values = random_floats(300'003, 1);
  check_equal(inputs(gzipped(npy_file("100001, 3", values))).values, values);
}

BOOST_AUTO_TEST_CASE(one_integer_for_each_row_is_a_label) {
  check_equal(std::get<Labels>(read_targets(fixture("npy/flags.npy"))), {1, 0, 1});
  check_equal(std::get<Labels>(targets(npy_file("2, 1", Labels{3, 4}))), {3, 4});
  BOOST_CHECK_EQUAL(std::get<HostMatrix>(targets(npy_file("1, 2", Labels{0, 1}))).columns, 2);
  BOOST_CHECK_EQUAL(std::get<HostMatrix>(targets(npy_file("2", std::vector{3.F, 4.F}))).rows, 2);
}

BOOST_AUTO_TEST_CASE(a_cut_anywhere_is_noticed) {
  for (const std::string& file :
       {two_images(), npy_file("2", Labels{1, 2}), gzipped(two_images())}) {
    for (std::size_t size = 1; size < file.size(); ++size) {
      BOOST_TEST_INFO_SCOPE(size << " of " << file.size() << " bytes");
      check_refused(file.substr(0, size), "truncated");
    }
  }
}

BOOST_AUTO_TEST_CASE(other_damage_is_named) {
  check_refused("", "the file is empty");
  check_refused(two_images() + "x", "goes on after the end of its [2, 1, 2] array");
  std::string flipped = gzipped(two_images());
  flipped[flipped.size() - 5] ^= 1;
  check_refused(flipped, "the gzip data is damaged");
  check_refused(gzipped(two_images()) + "x", "other bytes follow the gzip data");
  check_refused(idx_file(0x07, {1}, "x"), "unknown IDX type code 7");
  check_refused(npy_file("{'descr': '<f4', 'shape': (1,)}", "1234"), "header is damaged");
  check_refused(npy_file("0, 3", Labels{}), "the array [0, 3] is empty");
  check_refused(npy_file("2, 1", std::vector{1.F, std::nanf("")}), "row 1 holds nan");
  check_refused(npy_file("{'descr': '<f8', 'fortran_order': False, 'shape': (1,)}",
                         bytes_of<double>({1e300})),
                "not a finite float32");
}

BOOST_AUTO_TEST_CASE(a_huge_claim_allocates_nothing) {
  check_refused(idx_file(0x08, {4'000'000'000, 1'000'000}, "x"), "it holds 1 of the");
  check_refused(gzipped(npy_file("4000000000, 1000000", Labels{1})), "it holds 1 of the");
  check_refused(idx_file(0x08, std::vector<std::uint32_t>(3, 4'000'000'000), "x"), "too many");
}

BOOST_AUTO_TEST_CASE(other_kinds_of_file_are_named) {
  check_refused("x,y\n1,2\n", "neither an IDX nor a .npy file");
  check_refused(read_file(fixture("npy/complex.npy")), "the dtype '<c16' is not supported");
  check_refused(read_file(fixture("npy/text.npy")), "the dtype '<U3' is not supported");
  check_refused(read_file(fixture("npy/structured.npy")), "structured arrays");
  check_refused(read_file(fixture("npy/archive.npz")), "a zip archive");
  check_throws<FileError>([&] { std::ignore = read_inputs(folder / "absent"); }, "No such file");
  check_throws<FileError>([&] { std::ignore = read_inputs(folder.path()); }, "Is a directory");
}

BOOST_AUTO_TEST_CASE(a_folder_in_mnists_layout_is_found) {
  const auto find = [&] { std::ignore = find_mnist(folder.path()); };
  check_throws<FileError>(find, "not in MNIST's layout");
  const fs::path images = folder.write("train-images-idx3-ubyte.gz", "");
  check_throws<FileError>(find, "train-labels-idx1-ubyte[.gz] is missing");
  const fs::path labels = folder.write("train-labels.idx1-ubyte", "");

  const MnistFolder found = find_mnist(folder.path());
  BOOST_CHECK(found.train && found.train->inputs == images && found.train->targets == labels);
  BOOST_CHECK(!found.test);
}

BOOST_AUTO_TEST_SUITE_END()
