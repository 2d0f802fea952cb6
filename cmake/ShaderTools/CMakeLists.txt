# The parts of glslang and SPIRV-Tools that kernlet uses. cmake/ShaderTools.cmake builds this project
# and sets GLSLANG and SPIRV_TOOLS to the folders of the crates that carry them.
cmake_minimum_required(VERSION 3.22)
project(kernlet_shader_tools LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options(-O1 -DNDEBUG -w -ffunction-sections -fdata-sections)

# glslang, without HLSL.
set(root "${GLSLANG}/native/glslang")
set(front "${root}/glslang/MachineIndependent")
file(GLOB sources "${front}/*.cpp" "${front}/preprocessor/*.cpp" "${root}/glslang/GenericCodeGen/*.cpp"
     "${root}/glslang/ResourceLimits/ResourceLimits.cpp" "${root}/SPIRV/*.cpp")
list(FILTER sources EXCLUDE REGEX "/(doc|disassemble|SpvTools)\\.cpp$")
# glslang 16.6 drops unknown letters from the end of a swizzle, so that it reads `v.Y` as `v.x`.
file(READ "${front}/ParseContextBase.cpp" text)
string(REPLACE "fieldSet[i] = ebadswizzle;" "selector.push_back(0); fieldSet[i] = ebadswizzle;" text "${text}")
file(WRITE "${PROJECT_BINARY_DIR}/ParseContextBase.cpp" "${text}")
list(REMOVE_ITEM sources "${front}/ParseContextBase.cpp" "${front}/glslang_tab.cpp")
# The parser's macros would spoil the files after it, so it goes last.
add_library(glslang STATIC ${sources} "${PROJECT_BINARY_DIR}/ParseContextBase.cpp" "${front}/glslang_tab.cpp")
# kernlet has the linker wrap the allocator, which takes an object file of its own.
set_source_files_properties("${front}/PoolAlloc.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(glslang PRIVATE "${root}" "${front}" "${GLSLANG}/native/build_info")
target_compile_definitions(glslang PRIVATE ENABLE_SPIRV)

# SPIRV-Tools' parser, assembler, disassembler and validator, without the optimizer.
set(root "${SPIRV_TOOLS}/spirv-tools")
file(GLOB sources "${root}/source/*.cpp" "${root}/source/util/*.cpp" "${root}/source/val/*.cpp")
list(FILTER sources EXCLUDE REGEX "/(mimalloc|pch_source|timer|spirv_(fuzzer|reducer)_options)\\.cpp$")
add_library(spirv_tools STATIC ${sources})
# One of its private functions has the name of another file's.
set_source_files_properties("${root}/source/val/validate_ray_tracing_reorder.cpp"
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(spirv_tools PRIVATE "${root}" "${root}/include" "${SPIRV_TOOLS}/generated"
                           "${SPIRV_TOOLS}/spirv-headers/include"
                           "${SPIRV_TOOLS}/spirv-headers/include/spirv/unified1")
target_compile_options(spirv_tools PRIVATE -fno-exceptions)
