if(NOT MINGW)
  message(FATAL_ERROR "kernlet is built for Windows on Linux, with: make wheel-windows")
endif()
set(KERNLET_PLATFORM_FOLDERS windows)
set(KERNLET_SYSTEM_LIBRARIES advapi32 ntdll userenv ws2_32)
set(KERNLET_OWN_FOLDER "")

# Only the C interface, since each compiler for Windows lays out C++ in its own way.
function(kernlet_finish_library target)
  set(header "${PROJECT_SOURCE_DIR}/include/kernlet/kernlet.h")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
  file(READ "${header}" text)
  string(REGEX MATCHALL "KERNLET_API[^(;]*" names "${text}")
  list(TRANSFORM names REPLACE ".*[ \n]" "")
  list(JOIN names "\n" names)
  file(CONFIGURE OUTPUT generated/kernlet.def CONTENT "EXPORTS\n${names}\n")
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated/kernlet.def")
  # As Microsoft's linker expects, and MinGW's accepts.
  set_target_properties(${target} PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
endfunction()

# That is the import library, which comes with the DLL.
function(kernlet_install_link_name)
endfunction()
