cmake_minimum_required(VERSION 3.22)
set(LANGUAGE CXX CACHE STRING "C or CXX")
set(SOURCE saxpy.cpp CACHE STRING "An example in that language")
project(user ${LANGUAGE})

find_package(kernlet 0.1 REQUIRED)
add_executable(user ../../examples/${SOURCE})
target_link_libraries(user PRIVATE kernlet::kernlet)
