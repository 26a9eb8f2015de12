// Prints the name of the CPU for bench/run, and then that of each GPU.
#include <iostream>

#include <tenure/memory.hpp>

int main() try {
  for (const tenure::Device device : tenure::Device::all()) std::cout << device.name() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "devices: " << error.what() << '\n';
  return 1;
}
