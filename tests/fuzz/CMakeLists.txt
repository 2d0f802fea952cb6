# A project of its own, which run.py builds with clang from only the sources that the targets need.
cmake_minimum_required(VERSION 3.22)
project(kernlet_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(sanitizers address,bounds,integer-divide-by-zero,shift,signed-integer-overflow)
add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,${sanitizers}
                    -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=fuzzer,${sanitizers})

cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../..")
set(sources core/dtype.cpp core/small_floats.cpp core/print_format.cpp core/shape.cpp
            core/program.cpp core/texture_format.cpp
            runtime/kernel/cache_folder.cpp compiler/debugging.cpp compiler/interface.cpp
            compiler/type_builder.cpp compiler/read/source/language.cpp
            compiler/read/source/nesting.cpp compiler/read/source/preprocess.cpp
            compiler/read/source/source_text.cpp)
list(TRANSFORM sources PREPEND "${root}/src/")
file(GLOB platform "${root}/src/platform/*.cpp" "${root}/src/platform/posix/*.cpp"
     "${root}/src/platform/linux/*.cpp")
file(GLOB rewriter CONFIGURE_DEPENDS "${root}/src/compiler/read/msl/*.cpp")
list(FILTER rewriter EXCLUDE REGEX "/(front_end|layouts)\\.cpp$")
add_library(kernlet_core STATIC ${sources} ${platform} ${rewriter})
target_include_directories(kernlet_core PUBLIC "${root}/include" "${root}/src")
target_precompile_headers(kernlet_core PRIVATE <algorithm> <filesystem> <functional> <map> <set>)
include("${root}/cmake/Fmt.cmake")
target_link_libraries(kernlet_core PUBLIC kernlet_fmt)
include("${root}/cmake/Embed.cmake")
file(GLOB_RECURSE headers CONFIGURE_DEPENDS "${root}/src/metal_library/*.h")
kernlet_embed(kernlet_core metal_library "${root}/src/metal_library" ${headers})

foreach(name cache language msl)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE kernlet_core)
endforeach()
