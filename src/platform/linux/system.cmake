find_package(Threads REQUIRED)
set(KERNLET_PLATFORM_FOLDERS posix linux)
set(KERNLET_SYSTEM_LIBRARIES Threads::Threads ${CMAKE_DL_LIBS})
set(KERNLET_OWN_FOLDER "$ORIGIN")

function(kernlet_finish_library target)
  set_target_properties(${target} PROPERTIES
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  # With a version of their own, the names that gdb looks for do not stand in for LLVM's.
  file(CONFIGURE OUTPUT generated/versions CONTENT "KERNLET { global: __jit_debug_*; };\n")
  target_link_options(
    ${target} PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:-Bsymbolic-functions
                      "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/generated/versions")
endfunction()

# A script for the linker.
function(kernlet_install_link_name)
  file(GENERATE OUTPUT libkernlet.so CONTENT "INPUT($<TARGET_SONAME_FILE_NAME:kernlet>)\n")
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/libkernlet.so" ${ARGN})
endfunction()
