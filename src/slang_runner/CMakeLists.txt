find_package(nlohmann_json REQUIRED)
add_executable(kernlet-slang main.cpp)
target_link_libraries(kernlet-slang PRIVATE kernlet_platform kernlet_core nlohmann_json::nlohmann_json)
# The library looks for it in its own folder.
set_target_properties(kernlet-slang PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
