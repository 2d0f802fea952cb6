cmake_minimum_required(VERSION 3.22)
project(user CXX)

find_package(kernlet 0.1 REQUIRED)
add_executable(user ../../examples/saxpy.cpp)
target_link_libraries(user PRIVATE kernlet::kernlet)
