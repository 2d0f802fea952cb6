# Debian's static Boost archives cannot go into a shared object.
set(Boost_USE_STATIC_LIBS OFF)
find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS wave filesystem thread)
target_link_libraries(kernlet_core PUBLIC Boost::wave Boost::filesystem Boost::thread)

find_package(SPIRV-Tools REQUIRED)
find_package(SPIRV-Tools-opt REQUIRED)
target_link_libraries(kernlet_core PUBLIC SPIRV-Tools-opt)

find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
set(naga_source "${PROJECT_SOURCE_DIR}/naga")
set(KERNLET_NAGA_DIR "${PROJECT_BINARY_DIR}/naga" CACHE PATH "Where cargo builds; builds may share it")
set(naga_library "${KERNLET_NAGA_DIR}/release/libkernlet_naga.a")
file(GLOB_RECURSE naga_files CONFIGURE_DEPENDS "${naga_source}/src/*")
add_custom_command(
  OUTPUT "${naga_library}"
  COMMAND "${CARGO}" build --release --locked --manifest-path "${naga_source}/Cargo.toml"
          --target-dir "${KERNLET_NAGA_DIR}"
  DEPENDS ${naga_files} "${naga_source}/Cargo.toml" "${naga_source}/Cargo.lock"
  COMMENT "Building naga"
  VERBATIM)
add_custom_target(kernlet_naga_build DEPENDS "${naga_library}")
# Through an imported target only the link waits for cargo, and the C++ compiles meanwhile.
add_library(kernlet_naga STATIC IMPORTED GLOBAL)
set_target_properties(kernlet_naga PROPERTIES IMPORTED_LOCATION "${naga_library}")
add_dependencies(kernlet_naga kernlet_naga_build)
target_link_libraries(kernlet_core INTERFACE kernlet_naga)
