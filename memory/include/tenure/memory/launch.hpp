// Opt-in: `launch` for host functions, which are the kernels of the CPU back end.
#pragma once

#include <functional>
#include <tuple>
#include <utility>

#include <tenure/memory.hpp>
#include <tenure/memory/detail/arguments.hpp>

namespace tenure {

/// Queues `function(arguments...)` as `Stream::enqueue` does. It takes its arguments as the
/// `launch` of launch.cuh does, so its parameters' types must not be `auto`. On a GPU's stream, it
/// throws `InvalidArgument` for memory that is not pinned.
template <class Function, class... Arguments>
  requires requires(Function function) { std::function(function); }
void launch(const Stream& stream, Function function, Arguments&&... arguments) {
  detail::Arguments held(stream, true);
  [&]<class... Parameters>(std::function<void(Parameters...)> callable) {
    stream.enqueue([callable = std::move(callable),
                    values = held.convert<Parameters...>(std::forward<Arguments>(arguments)...)] {
      std::apply(callable, values);
    });
  }(std::function(std::move(function)));
}

}  // namespace tenure
