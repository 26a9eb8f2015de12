// Memory that processes share. other_process.cpp is the other one.
#include <optional>

#include "owners.hpp"
#include "support/program.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

class OtherProcess : public RunningProgram {
 public:
  OtherProcess(Device device, const std::string& work, const std::string& ticket = "")
      : RunningProgram("tests/memory_other_process",
                       {device.is_cuda() ? std::to_string(device.index()) : "cpu", work, ticket},
                       ".") {
    await([this] { return errors().ends_with('\n'); });
  }

  void end() {
    kill();
    BOOST_CHECK_EQUAL(wait().exit_code, kKilled);
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(exports)

DEVICE_TEST(an_importer_follows_the_queued_work_and_may_be_killed) {
  auto block = PoolPtr<int>::from_value(pool, 1, stream);
  block.resize(1000);
  const MemoryExport offer = block.export_memory();
  BOOST_CHECK(block.read_value() == 1 && block.pool() == pool && block.stream() == stream);
  stream.enqueue([] { std::this_thread::sleep_for(std::chrono::seconds(1)); });
  block.fill_async(5, stream);

  OtherProcess importer(device, "import", offer.ticket());
  BOOST_CHECK_EQUAL(importer.errors(), "imported\n");
  check_equal(block.read_to_vec(3), {5, 6, 5});
  importer.end();
  block.fill(8);
  BOOST_CHECK_EQUAL(block.clone().read_value(999), 8);
}

DEVICE_TEST(an_import_outlives_an_exporter_that_is_killed) {
  OtherProcess exporter(device, "export");
  const std::string ticket = exporter.errors();
  auto imported = DevicePtr<int>::import_memory(device, ticket);
  exporter.end();
  check_equal(imported.read_to_vec(), std::vector(1000, 7));
  imported.fill_async(9, stream);
  BOOST_CHECK_EQUAL(imported.read_value(999), 9);
  check_throws([&] { std::ignore = DevicePtr<int>::import_memory(device, ticket); },
               "the export has ended");
}

DEVICE_TEST(an_import_outlives_its_export_and_owner) {
  for (const bool is_born_shareable : {false, true}) {
    auto owner =
        is_born_shareable ? DevicePtr<int>::shareable(device, kMiB) : DevicePtr<int>(device, kMiB);
    owner.memcpy(count_from(0, kMiB));
    const int* before = owner.get();
    const MemoryExport lasting = owner.export_memory();
    BOOST_CHECK_EQUAL(owner.get() == before, is_born_shareable);
    std::optional<MemoryExport> offer = owner.export_memory();
    const std::string ticket = offer->ticket();
    auto imported = DevicePtr<int>::import_memory(device, ticket);
    offer.reset();
    owner.reset();
    check_equal(imported.read_to_vec(), count_from(0, kMiB));
    check_throws([&] { std::ignore = DevicePtr<int>::import_memory(device, ticket); },
                 "the export has ended");
    check_throws([&] { std::ignore = imported.export_memory(); }, "pass its ticket on");
    check_throws([&] { std::ignore = imported.release(); }, "shareable");
  }
}

DEVICE_TEST(a_copy_of_an_exported_owner_keeps_its_alignment) {
  PoolPtr<char> block(pool, 1, stream, Alignment(kMiB));
  std::ignore = block.export_memory();
  for (const auto& copy : {block.clone(), block.clone()})
    BOOST_CHECK_EQUAL(reinterpret_cast<std::uintptr_t>(copy.get()) % kMiB, 0);
}

DEVICE_TEST(what_cannot_be_shared_is_named) {
  DevicePtr<int> owner(device, 1);
  {
    const DeviceSlice<int> view = owner;
    check_throws([&] { std::ignore = owner.export_memory(); }, "a view, guard or graph");
  }
  check_throws([&] { std::ignore = ManagedPtr<int>(device, 1).export_memory(); }, "managed");
  const MemoryExport offer = owner.export_memory();
  const std::string& ticket = offer.ticket();
  check_throws([&] { std::ignore = DevicePtr<double>::import_memory(device, ticket); },
               "elements of 4 bytes, not of 8");
  check_throws([&] { std::ignore = DevicePtr<int>::import_memory(device, ticket.substr(0, 50)); },
               "no ticket");
  if (device.is_cuda())
    check_throws([&] { std::ignore = DevicePtr<int>::import_memory(Device::cpu(), ticket); },
                 "is on GPU-");
}

BOOST_AUTO_TEST_SUITE_END()
