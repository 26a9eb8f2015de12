# Turns the C++ examples of Markdown files into one source file, with a function for each.
# With `-v kernels=1` it takes those that launch a kernel, and otherwise the rest.
BEGIN { print "#include \"docs/context.hpp\"" }
/^```cpp$/ { inside = 1; includes = ""; body = ""; first = FNR + 1; next }
inside && /^```$/ {
  inside = 0
  if ((body ~ /<<<|launch\([a-z]+, /) != kernels) next
  printf "%snamespace examples {\nvoid example_%d() {\n", includes, ++count
  printf "#line %d \"%s\"\n%s}\n}\n", first, FILENAME, body
}
inside && /^#include/ { includes = includes $0 "\n"; $0 = "" }
inside { body = body $0 "\n" }
END { if (count == 0) exit 1 }
