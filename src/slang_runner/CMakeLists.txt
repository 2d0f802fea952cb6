add_executable(kernlet-slang main.cpp)
target_link_libraries(kernlet-slang PRIVATE kernlet_platform kernlet_core kernlet_json)
# The library looks for it in its own folder.
set_target_properties(kernlet-slang PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
