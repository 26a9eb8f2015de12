# Writes the C++ file OUTPUT, which defines embedded_headers(). HEADERS is a list of NAME=PATH, with
# commas between.
string(REPLACE "," ";" HEADERS "${HEADERS}")
set(entries "")
foreach(header IN LISTS HEADERS)
  string(REGEX MATCH "^([^=]+)=(.+)$" ignored "${header}")
  set(name ${CMAKE_MATCH_1})
  file(READ "${CMAKE_MATCH_2}" text)
  string(APPEND entries "      {\"${name}\", R\"header(${text})header\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"compiler/headers.hpp\"

std::span<const tenure::detail::EmbeddedHeader> tenure::detail::embedded_headers() {
  static constexpr EmbeddedHeader kAll[] = {
${entries}  };
  return kAll;
}
")
