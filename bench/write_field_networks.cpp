// usage: write_field_networks OUT.cuh
#include <fstream>

#include "field_models.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  std::ofstream out(argv[1]);
  out << device_header(bench::field_model("image"), "ImageNetwork")
      << device_header(bench::field_model("volume"), "VolumeNetwork")
      << device_header(bench::field_model("narrow64"), "Narrow64Network")
      << device_header(bench::field_model("narrow128"), "Narrow128Network");
  return out.flush() ? 0 : 1;
}
