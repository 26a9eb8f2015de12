#include "compiler/disk_cache.hpp"

#include <atomic>
#include <thread>

#include "support/files.hpp"
#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

using detail::DiskCache;
using detail::KernelCode;

KernelCode some_code(char filler = 'x') {
  return {std::string("\177ELF\0\n\r", 7) + std::string(5000, filler), ".version 8.4"};
}

std::vector<fs::path> entries_in(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(disk_cache)

BOOST_AUTO_TEST_CASE(gives_back_an_entry_for_its_own_key_alone) {
  const Scratch scratch;
  const DiskCache cache(scratch / "new" / "folder");
  BOOST_CHECK(!cache.find("12 key"));
  cache.store("12 key", some_code());
  BOOST_CHECK(cache.find("12 key") == some_code());

  // As if the keys' hashes were alike.
  const fs::path first = entries_in(scratch / "new" / "folder").at(0);
  const std::string bytes = read_file(first);
  cache.store("12 ke", some_code('y'));
  for (const fs::path& entry : entries_in(first.parent_path())) write_file(entry, bytes);
  BOOST_CHECK(!cache.find("12 ke"));
}

BOOST_AUTO_TEST_CASE(ignores_and_replaces_a_corrupt_entry) {
  const Scratch scratch;
  const DiskCache cache(scratch / "cache");
  cache.store("key", some_code());
  const fs::path entry = entries_in(scratch / "cache").at(0);
  const std::string sound = read_file(entry);
  for (std::size_t place = 0; place < sound.size(); place += place < 50 ? 1 : 499) {
    write_file(entry, sound.substr(0, place));
    BOOST_CHECK(!cache.find("key"));
    std::string changed = sound;
    changed[place] ^= 4;
    write_file(entry, changed);
    BOOST_CHECK(cache.find("key").value_or(some_code()) == some_code());
  }
  cache.store("key", some_code());
  BOOST_CHECK(cache.find("key") == some_code());
}

BOOST_AUTO_TEST_CASE(does_without_a_folder_that_it_can_write) {
  const Scratch scratch;
  write_file(scratch / "file", "");
  for (const fs::path& folder : {scratch / "file" / "cache", fs::path()}) {
    DiskCache(folder).store("key", some_code());
    BOOST_CHECK(!DiskCache(folder).find("key"));
  }
}

BOOST_AUTO_TEST_CASE(shows_readers_whole_entries_while_others_write) {
  const Scratch scratch;
  const DiskCache cache(scratch / "cache");
  cache.store("key", some_code());
  std::atomic<int> misses = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int turn = 0; turn < 50; ++turn) {
        cache.store("key", some_code());
        misses += cache.find("key") == some_code() ? 0 : 1;
      }
    });
  }
  threads.clear();
  BOOST_CHECK_EQUAL(misses, 0);
  BOOST_CHECK_EQUAL(entries_in(scratch / "cache").size(), 1);
}

BOOST_AUTO_TEST_CASE(drops_its_oldest_entries_and_no_other_file) {
  const Scratch scratch;
  const DiskCache cache(scratch / "cache", 12'000);
  cache.store("old", some_code());
  write_file(scratch / "cache" / "notes.txt", std::string(20'000, 'x'));
  for (const fs::path& entry : entries_in(scratch / "cache"))
    fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::hours(1));
  for (const char* key : {"new", "newer"}) cache.store(key, some_code());
  BOOST_CHECK(!cache.find("old") && cache.find("new") && cache.find("newer"));
  BOOST_CHECK(fs::exists(scratch / "cache" / "notes.txt"));
}

BOOST_AUTO_TEST_SUITE_END()
