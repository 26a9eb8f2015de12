#include "provenance.hpp"

#include <filesystem>
#include <map>
#include <mutex>
#include <ostream>
#include <string_view>
#include <tuple>
#include <utility>

#include <tenure/internal/fail.hpp>
#include <tenure/memory/tag.hpp>

namespace tenure {
namespace {

using detail::Tag;

thread_local const Tag* innermost_tag = nullptr;

void require_tag_name(std::string_view name) try {
  constexpr std::size_t kLongest = 256;
  if (name.size() > kLongest)
    detail::fail("MemoryTag", "a name may have ", kLongest, " bytes, not ", name.size());
  std::ignore = std::filesystem::path(std::u8string(name.begin(), name.end())).u32string();
} catch (const std::filesystem::filesystem_error&) {
  detail::fail("MemoryTag", "the name is not UTF-8");
}

const Tag* tag_named(std::string_view name, const Tag* outer) {
  constexpr std::size_t kMostTags = std::size_t{1} << 16;
  struct Tags {
    std::mutex mutex;
    std::map<std::pair<const Tag*, std::string_view>, const Tag*> by_name;
    Tag surplus{nullptr, "(too many tags)"};
  };
  static auto* const tags = new Tags;  // Never destroyed: the traces of static pools point here.

  const std::scoped_lock lock(tags->mutex);
  if (const auto known = tags->by_name.find({outer, name}); known != tags->by_name.end())
    return known->second;
  require_tag_name(name);
  if (tags->by_name.size() == kMostTags) return &tags->surplus;
  auto tag = std::make_unique<const Tag>(Tag{outer, std::string(name)});
  tags->by_name.emplace(std::pair(outer, std::string_view(tag->name)), tag.get());
  return tag.release();
}

}  // namespace

MemoryTag::MemoryTag(std::string_view name) : outer_(innermost_tag) {
  innermost_tag = tag_named(name, outer_);
}

MemoryTag::~MemoryTag() { innermost_tag = outer_; }

const Tag* detail::current_tag() noexcept { return innermost_tag; }

bool detail::operator<(const Provenance& a, const Provenance& b) noexcept {
  const auto key = [](const Provenance& own) {
    return std::tuple(own.site.line, reinterpret_cast<std::uintptr_t>(own.tag),
                      std::string_view(own.site.file));
  };
  return key(a) < key(b);
}

std::ostream& detail::operator<<(std::ostream& out, const Provenance& provenance) {
  out << provenance.site.file << ':' << provenance.site.line;
  if (provenance.tag == nullptr) return out;
  std::string path = provenance.tag->name;
  for (const Tag* tag = provenance.tag->outer; tag != nullptr; tag = tag->outer)
    path.insert(0, tag->name + '/');
  return out << " (" << path << ')';
}

}  // namespace tenure
