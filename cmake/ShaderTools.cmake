# Gives the imported targets kernlet_glslang and kernlet_spirv_tools, in the versions that
# ShaderTools/Cargo.lock pins, so that a shader means the same on every distribution. They are built
# apart from kernlet and its flags, once for all the builds that share KERNLET_TOOLS_DIR.
set(tools_project "${CMAKE_CURRENT_LIST_DIR}/ShaderTools")

if(CMAKE_SCRIPT_MODE_FILE)
  file(LOCK "${FOLDER}" DIRECTORY)
  if(NOT EXISTS "${FOLDER}/built")
    # Through a copy, since CMake ties a build folder to one source folder.
    file(COPY "${tools_project}/CMakeLists.txt" DESTINATION "${FOLDER}/project")
    execute_process(COMMAND "${CMAKE_COMMAND}" -S "${FOLDER}/project" -B "${FOLDER}" ${OPTIONS}
                    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND "${CMAKE_COMMAND}" --build "${FOLDER}" --parallel 2
                    COMMAND_ERROR_IS_FATAL ANY)
    file(TOUCH "${FOLDER}/built")
  endif()
  return()
endif()

set(KERNLET_TOOLS_DIR "${PROJECT_BINARY_DIR}/shader-tools"
    CACHE PATH "Where glslang and SPIRV-Tools are built; builds may share it")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${tools_project}/Cargo.lock"
                                                               "${tools_project}/CMakeLists.txt")

execute_process(
  COMMAND "${CARGO}" metadata --quiet --locked --format-version 1
          --manifest-path "${tools_project}/Cargo.toml"
  OUTPUT_VARIABLE metadata COMMAND_ERROR_IS_FATAL ANY)
string(JSON packages GET "${metadata}" packages)
string(JSON count LENGTH "${packages}")
math(EXPR last "${count} - 1")
foreach(i RANGE ${last})
  string(JSON name GET "${packages}" ${i} name)
  string(JSON manifest GET "${packages}" ${i} manifest_path)
  cmake_path(GET manifest PARENT_PATH crate_${name})
endforeach()

# Other versions or another recipe get another folder.
file(READ "${tools_project}/CMakeLists.txt" recipe)
string(MD5 key "${crate_glslang-sys} ${crate_spirv-tools-sys} ${recipe}")
set(tools_folder "${KERNLET_TOOLS_DIR}/${key}")
set(tools_options "-G${CMAKE_GENERATOR}" "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}"
                  "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" "-DGLSLANG=${crate_glslang-sys}"
                  "-DSPIRV_TOOLS=${crate_spirv-tools-sys}")
foreach(name TOOLCHAIN_FILE OSX_ARCHITECTURES OSX_DEPLOYMENT_TARGET OSX_SYSROOT)
  if(CMAKE_${name})
    list(APPEND tools_options "-DCMAKE_${name}=${CMAKE_${name}}")
  endif()
endforeach()
add_custom_command(
  OUTPUT "${tools_folder}/libglslang.a" "${tools_folder}/libspirv_tools.a"
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${tools_folder}" "-DOPTIONS=${tools_options}"
          -P "${CMAKE_CURRENT_LIST_FILE}"
  COMMENT "Building glslang and SPIRV-Tools"
  VERBATIM)
add_custom_target(kernlet_tools_build DEPENDS "${tools_folder}/libglslang.a")

foreach(tool glslang spirv_tools)
  add_library(kernlet_${tool} STATIC IMPORTED GLOBAL)
  set_target_properties(kernlet_${tool} PROPERTIES IMPORTED_LOCATION "${tools_folder}/lib${tool}.a")
  add_dependencies(kernlet_${tool} kernlet_tools_build)
endforeach()
target_include_directories(kernlet_glslang INTERFACE "${crate_glslang-sys}/native/glslang")
target_include_directories(kernlet_spirv_tools INTERFACE "${crate_spirv-tools-sys}/spirv-tools/include"
                                                         "${crate_spirv-tools-sys}/spirv-headers/include")
