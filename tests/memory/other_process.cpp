// The other side of export_test.cpp, and the writer for check_snapshot.py.
//
// usage: memory_other_process cpu|GPU_INDEX export | import TICKET | snapshot FILE
#include <chrono>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>

#include <tenure/memory.hpp>

#include "support/stall.hpp"

using namespace tenure;

namespace {

/// Says a line, and keeps its stream busy with the memory until it is killed.
[[noreturn]] void work_for_ever(const DeviceSlice<int>& memory, const std::string& line,
                                const Stream& stream) {
  std::cerr << line << '\n';
  for (DevicePtr<int> copy(memory.device(), memory.size());; stream.synchronize()) {
    memory.memcpy_to_async(copy, stream);
    testing::delay(stream);
  }
}

void write_snapshot(const std::string& path, const Stream& stream) {
  const MemoryPool pool(stream.device(), {.limit_bytes = 64 << 20});
  const Stream reader(stream.device());
  const PoolPtr<char> earlier(pool, 100, stream, CallSite{"earlier.cpp", 1});
  pool.start_trace();
  const MemoryTag outer("<b>caf\xC3\xA9</b>");
  const MemoryTag inner("attention");
  const PoolPtr<char> live(pool, 3'000'000, stream, CallSite{"live.cpp", 2});
  PoolPtr<char> pending(pool, 4 << 20, stream, CallSite{"pending.cpp", 3});
  const testing::Gate gate(reader);
  std::ignore = pending.read_on(reader);
  pending.reset();
  try {
    PoolPtr<char>(pool, std::size_t{1} << 40, stream).reset();
  } catch (const OutOfMemory&) {
    std::ofstream file(path, std::ios::binary);
    pool.write_snapshot(file);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const Device device = words.at(0) == "cpu" ? Device::cpu() : Device::cuda(std::stoi(words[0]));
  const Stream stream(device);
  if (words.at(1) == "snapshot") {
    write_snapshot(words.at(2), stream);
    return 0;
  }
  if (words[1] == "export") {
    PoolPtr<int> block(MemoryPool(device), 1000, stream);
    block.fill_async(7, stream);
    const MemoryExport offer = block.export_memory();
    work_for_ever(block, offer.ticket(), stream);
  }
  auto imported = DevicePtr<int>::import_memory(device, words.at(2));
  const int first = imported.read_value();
  imported.slice(1, 1).fill(first + 1);
  work_for_ever(imported, "imported", stream);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
