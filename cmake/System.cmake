# Reads the system.cmake of the system that is built for, which gives:
#   KERNLET_PLATFORM_FOLDERS          its code, in src/platform/
#   KERNLET_SYSTEM_LIBRARIES          what that code and Rust's library need
#   KERNLET_OWN_FOLDER                the run path that means a library's own folder
#   kernlet_finish_library(<target>)  names the shared library, and says what it exports
#   kernlet_install_link_name(...)    installs what -lkernlet finds, where a wheel holds no link
string(TOLOWER "${CMAKE_SYSTEM_NAME}" system)
string(REPLACE darwin macos system "${system}")
include("${CMAKE_CURRENT_LIST_DIR}/../src/platform/${system}/system.cmake" OPTIONAL
        RESULT_VARIABLE found)
if(NOT found)
  message(FATAL_ERROR "kernlet runs on Linux, macOS and Windows, but this is ${CMAKE_SYSTEM_NAME}.")
endif()
