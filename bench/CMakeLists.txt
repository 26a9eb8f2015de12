find_package(nlohmann_json 3.10 CONFIG REQUIRED)

tenure_add_program(tenure_bench_steps OUTPUT bench/tenure_steps SOURCES tenure_steps.cpp)
target_link_libraries(tenure_bench_steps PRIVATE tenure::nn nlohmann_json::nlohmann_json)

# With these beside the programs, the build's bench/ works wherever it is copied.
foreach(script run cases.py torch_steps.py)
  configure_file(${script} ${script} COPYONLY)
endforeach()
