// An entry is a line with the checksum and the cubin's size, and then the key, the cubin and the
// PTX.
#include "disk_cache.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <tuple>
#include <vector>

#include <tenure/internal/fail.hpp>

#include "ranks/fingerprint.hpp"

namespace tenure::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* kEntryEnding = ".tenure-kernel";

std::uint64_t checksum_of(const KernelCode& code) {
  Fingerprint print;
  print.add(code.cubin);
  print.add(code.ptx);
  return print.value();
}

}  // namespace

DiskCache DiskCache::of_user() {
  if (const char* folder = std::getenv("TENURE_CACHE")) return DiskCache(folder);
  for (const auto& [variable, within] : {std::pair{"XDG_CACHE_HOME", "tenure"},
                                         {"LOCALAPPDATA", "tenure"},
                                         {"HOME", ".cache/tenure"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return DiskCache(fs::path(folder) / within);
  }
  return DiskCache({});
}

fs::path DiskCache::path_for(std::string_view key) const {
  Fingerprint print;
  print.add(key);
  return folder_ / text(std::hex, print.value(), kEntryEnding);
}

std::optional<KernelCode> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  std::ifstream file(path_for(key), std::ios::binary);
  file.imbue(std::locale::classic());
  std::uint64_t checksum = 0;
  std::size_t cubin_size = 0;
  if (!(file >> checksum >> cubin_size).ignore()) return std::nullopt;
  const std::string rest = text(file.rdbuf());
  if (!rest.starts_with(key) || rest.size() - key.size() < cubin_size) return std::nullopt;
  KernelCode code{rest.substr(key.size(), cubin_size), rest.substr(key.size() + cubin_size)};
  if (checksum_of(code) != checksum) return std::nullopt;
  return code;
}

void DiskCache::store(std::string_view key, const KernelCode& code) const {
  if (folder_.empty()) return;
  std::error_code failure;
  if (fs::create_directories(folder_, failure))
    fs::permissions(folder_, fs::perms::owner_all, failure);
  const fs::path draft = folder_ / text("draft-", std::random_device()(), kEntryEnding);
  std::ofstream file(draft, std::ios::binary);
  file << text(checksum_of(code), ' ', code.cubin.size(), '\n') << key << code.cubin << code.ptx;
  file.close();
  if (file) fs::rename(draft, path_for(key), failure);
  fs::remove(draft, failure);
  trim();
}

void DiskCache::trim() const {
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> entries;
  std::error_code failure;
  for (fs::directory_iterator entry(folder_, failure); entry != fs::directory_iterator();
       entry.increment(failure)) {
    if (entry->path().extension() != kEntryEnding) continue;
    const std::uintmax_t size = entry->file_size(failure);
    if (!failure) entries.emplace_back(entry->last_write_time(failure), size, entry->path());
  }
  std::ranges::sort(entries, std::greater());
  std::uintmax_t total = 0;
  for (const auto& [time, size, path] : entries) {
    total += size;
    if (total > most_bytes_) fs::remove(path, failure);
  }
}

}  // namespace tenure::detail
