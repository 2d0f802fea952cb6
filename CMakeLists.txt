cmake_minimum_required(VERSION 3.22)
project(kernlet VERSION 0.1.0 LANGUAGES C CXX)

option(KERNLET_PYTHON "Build the Python package" OFF)
option(KERNLET_TESTS "Build the C++ tests, examples and benchmarks" OFF)
set(KERNLET_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(KERNLET_SANITIZE)
  add_compile_options(-fsanitize=${KERNLET_SANITIZE} -fno-sanitize-recover=all -O0 -g1)
  add_link_options(-fsanitize=${KERNLET_SANITIZE})
endif()

include(GNUInstallDirs)
include(cmake/Embed.cmake)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)
find_package(nlohmann_json REQUIRED)

# All the code, with its internals visible: the shared library and the C++ tests both link it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(kernlet_core OBJECT ${sources})
target_include_directories(kernlet_core PUBLIC include src)
target_link_libraries(kernlet_core PUBLIC Threads::Threads nlohmann_json::nlohmann_json
                                          ${CMAKE_DL_LIBS})
target_compile_definitions(kernlet_core PRIVATE KERNLET_VERSION="${PROJECT_VERSION}")
if(KERNLET_SANITIZE)
  # Without optimization, most of a compile goes to reading these.
  foreach(header algorithm chrono filesystem functional map memory mutex set sstream thread variant)
    target_precompile_headers(kernlet_core PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
  endforeach()
endif()

# A folder that needs a dependency or embeds files says so in its own part.cmake.
file(GLOB_RECURSE parts CONFIGURE_DEPENDS src/part.cmake)
foreach(part IN LISTS parts)
  include("${part}")
endforeach()

add_library(kernlet SHARED)
add_library(kernlet::kernlet ALIAS kernlet)
target_link_libraries(kernlet PRIVATE kernlet_core)
target_compile_features(kernlet PUBLIC cxx_std_20)
target_include_directories(kernlet PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                          "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_options(kernlet PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections
                                    LINKER:-Bsymbolic-functions)

include(cmake/Install.cmake)

if(KERNLET_PYTHON)
  add_subdirectory(python)
endif()
if(KERNLET_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
