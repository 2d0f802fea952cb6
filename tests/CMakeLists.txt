add_subdirectory(cpp)

# Each of these programs checks its own result, and runs on every back end that this machine has.
set(examples "${PROJECT_SOURCE_DIR}/examples")
file(GLOB programs CONFIGURE_DEPENDS "${examples}/*.cpp" "${examples}/*.c" "${examples}/*.rs" c/*.c)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
foreach(source IN LISTS programs)
  cmake_path(GET source FILENAME name)
  string(REPLACE ".cpp" "" name "${name}")
  string(REPLACE "." "_" name "${name}")
  set(program "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  if(source MATCHES "\\.rs$")
    add_custom_command(
      OUTPUT "${program}"
      COMMAND "${RUSTC}" --edition 2021 "${source}" -o "${program}"
              -C "link-arg=$<TARGET_FILE:kernlet>" -C "link-arg=-Wl,-rpath,$<TARGET_FILE_DIR:kernlet>"
      DEPENDS "${source}" kernlet
      VERBATIM)
    add_custom_target(build_${name} ALL DEPENDS "${program}")
  else()
    add_executable(${name} "${source}")
    if(KERNLET_STATIC_RUNTIME AND source MATCHES "\\.cpp$")
      target_link_libraries(${name} PRIVATE kernlet_layers)
    else()
      target_link_libraries(${name} PRIVATE kernlet)
    endif()
  endif()
  foreach(backend cuda vulkan cpu)
    add_test(NAME ${name}_${backend} COMMAND "${program}" WORKING_DIRECTORY "${examples}")
    set_tests_properties(${name}_${backend} PROPERTIES ENVIRONMENT KERNLET_DEVICE=${backend})
  endforeach()
  set_tests_properties(${name}_cuda PROPERTIES SKIP_REGULAR_EXPRESSION "There is no device 'cuda'")
endforeach()

add_executable(launch_benchmark "${PROJECT_SOURCE_DIR}/benchmarks/launches.cpp")
target_link_libraries(launch_benchmark PRIVATE kernlet)

# Another project finds the installed package, and builds and runs the first example with it.
set(prefix "${CMAKE_CURRENT_BINARY_DIR}/installed")
add_test(NAME install COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --prefix "${prefix}")
add_test(NAME find_package
         COMMAND "${CMAKE_CTEST_COMMAND}" --build-and-test "${CMAKE_CURRENT_SOURCE_DIR}/package"
                 "${CMAKE_CURRENT_BINARY_DIR}/package" --build-generator "${CMAKE_GENERATOR}"
                 --build-options "-DCMAKE_PREFIX_PATH=${prefix}" --test-command user)
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(find_package PROPERTIES FIXTURES_REQUIRED installed)
if(ziglang_folder)
  set_tests_properties(find_package PROPERTIES ENVIRONMENT "KERNLET_CLANG=${ziglang_folder}/zig")
endif()
