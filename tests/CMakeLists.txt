add_subdirectory(cpp)

# Each example checks its own result, and runs on every back end that this machine has.
file(GLOB examples CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/examples/*.cpp")
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE kernlet)
  foreach(backend cuda vulkan cpu)
    add_test(NAME ${name}_${backend} COMMAND ${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/examples")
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
