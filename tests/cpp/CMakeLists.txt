find_package(GTest REQUIRED)

file(GLOB tests CONFIGURE_DEPENDS *.cpp)
add_executable(kernlet_tests ${tests})
kernlet_unity(kernlet_tests ${tests})
target_link_libraries(kernlet_tests PRIVATE kernlet_layers GTest::gtest_main)
kernlet_link_pinned_clang()
# Optimizing GoogleTest's macros takes far longer than running them.
target_compile_options(kernlet_tests PRIVATE -O0)

add_test(NAME kernlet_tests COMMAND kernlet_tests)
set_tests_properties(kernlet_tests PROPERTIES TIMEOUT 900)
