#include <array>
#include <iostream>

#include <tenure/io.hpp>

int main() try {
  using namespace tenure;
  save_entity(Model{Stack{{Dense{Parameter({1, 2}, {2, 3})}}}}, "model.entity");
  Session session(load_entity("model.entity"), Device::best());
  const auto input =
      Tensor<float>::from_values(session.pool(), {1, 2}, std::array{1.F, 10.F}, session.stream());
  return session.forward(input).read_to_vec().front() == 32 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
