// The build runs this, for the header that fit_shape.cu includes.
//
// usage: write_distance_field OUT.cuh
#include <fstream>

#include "distance_model.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  std::ofstream out(argv[1]);
  out << tenure::device_header(fields::distance_model(), "DistanceField");
  return out.flush() ? 0 : 1;
}
