#include <iostream>

#include <tenure/table.hpp>

// check.sh copies the model into the working folder.
int main() try {
  using namespace tenure;
  const TableEncoder encoder(load_model("classes.entity"));
  const HostMatrix row = encoder.encode({{"age", "68"},
                                         {"share", "40%"},
                                         {"income", "8234,65"},
                                         {"city", "KÖLN"},
                                         {"price", "3183,5"}});
  Session session(encoder.network(), Device::best());
  const auto input =
      Tensor<float>::from_values(session.pool(), {1, row.columns}, row.values, session.stream());
  return encoder.decode(session.forward(input).read_to_vec()).front().label == "yes" ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
