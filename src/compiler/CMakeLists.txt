kernlet_layer(compiler platform metal_library)
target_compile_definitions(kernlet_compiler PUBLIC KERNLET_PINNED_CLANG="${KERNLET_PINNED_CLANG}"
                           PRIVATE KERNLET_SLANG_RUNNER="kernlet-slang${CMAKE_EXECUTABLE_SUFFIX}")

include("${PROJECT_SOURCE_DIR}/cmake/Wave.cmake")
target_link_libraries(kernlet_compiler PRIVATE kernlet_wave kernlet_json)
# Wave's lexer starts by moving zero bytes from a null pointer.
set_source_files_properties(read/source/wave.cpp PROPERTIES COMPILE_OPTIONS
                                                            -fno-sanitize=nonnull-attribute)

find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
set(crate "${CMAKE_CURRENT_SOURCE_DIR}/read/wgsl/crate")
set(KERNLET_NAGA_DIR "${PROJECT_BINARY_DIR}/naga" CACHE PATH "Where cargo builds; builds may share it")
set(KERNLET_RUST_TARGET "" CACHE STRING "The target to give cargo in a cross-build")
cmake_path(APPEND KERNLET_NAGA_DIR ${KERNLET_RUST_TARGET} release libkernlet_wgsl.a
           OUTPUT_VARIABLE crate_library)
list(TRANSFORM KERNLET_RUST_TARGET REPLACE ".+" "--target=\\0" OUTPUT_VARIABLE target_option)
file(GLOB_RECURSE crate_files CONFIGURE_DEPENDS "${crate}/src/*")
add_custom_command(
  OUTPUT "${crate_library}"
  COMMAND "${CARGO}" build --release --locked --manifest-path "${crate}/Cargo.toml"
          --target-dir "${KERNLET_NAGA_DIR}" ${target_option}
  DEPENDS ${crate_files} "${crate}/Cargo.toml" "${crate}/Cargo.lock"
  COMMENT "Building naga"
  VERBATIM)
add_custom_target(kernlet_wgsl_build DEPENDS "${crate_library}")
# Through an imported target only the link waits for cargo, and the C++ compiles meanwhile.
add_library(kernlet_wgsl STATIC IMPORTED GLOBAL)
set_target_properties(kernlet_wgsl PROPERTIES IMPORTED_LOCATION "${crate_library}")
add_dependencies(kernlet_wgsl kernlet_wgsl_build)
target_link_libraries(kernlet_compiler INTERFACE kernlet_wgsl)

include("${PROJECT_SOURCE_DIR}/cmake/ShaderTools.cmake")
target_link_libraries(kernlet_compiler PUBLIC kernlet_spirv_tools PRIVATE kernlet_glslang)
