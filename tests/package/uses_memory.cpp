#include <iostream>

#include <tenure/memory.hpp>

int main() try {
  const tenure::Device device = tenure::Device::best();
  const tenure::Stream stream(device);
  auto sevens = tenure::PoolPtr<int>(tenure::MemoryPool(device), 3, stream);
  sevens.fill_async(7, stream);
  std::cout << sevens << '\n';
  return sevens.read_to_vec() == std::vector{7, 7, 7} ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
