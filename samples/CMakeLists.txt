find_package(CLI11 2 CONFIG REQUIRED)
find_package(fmt 9 CONFIG REQUIRED)
find_package(nlohmann_json 3.10 CONFIG REQUIRED)

tenure_add_program(tenure_trainer OUTPUT bin/tenure
  SOURCES
    trainer/examples.cpp trainer/inspect.cpp trainer/main.cpp trainer/predict.cpp
    trainer/progress_bar.cpp trainer/report.cpp trainer/task.cpp trainer/train.cpp trainer/eval.cpp)
target_compile_definitions(tenure_trainer PRIVATE TENURE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenure_trainer
  PRIVATE tenure::tenure CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json)

tenure_add_program(tenure_ownership OUTPUT bin/ownership SOURCES ownership.cpp)
target_link_libraries(tenure_ownership PRIVATE tenure::tenure)
