# What `find_package(kernlet)` finds. Every dependency is private, so it needs no other package.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(kernletConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

# A C++ program would bring a second runtime, so such a library offers only its C interface.
if(KERNLET_STATIC_RUNTIME)
  set(headers "/(kernlet\\.h|export\\.hpp)$")
else()
  set(headers ".")
  target_compile_features(kernlet PUBLIC cxx_std_20)
endif()

# Installs the library, its headers and its CMake files. The other arguments go to each `install`.
function(kernlet_install name library_folder include_folder)
  set(config_folder "${library_folder}/cmake/kernlet")
  # A wheel cannot hold a link.
  if(name STREQUAL "python")
    set(link NAMELINK_SKIP)
  endif()
  install(TARGETS kernlet EXPORT ${name} LIBRARY DESTINATION "${library_folder}" ${link} ${ARGN}
          RUNTIME DESTINATION "${library_folder}" ${ARGN} ARCHIVE DESTINATION "${library_folder}" ${ARGN}
          INCLUDES DESTINATION "${include_folder}")
  install(TARGETS kernlet-slang RUNTIME DESTINATION "${library_folder}" ${ARGN})
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/kernlet" DESTINATION "${include_folder}" ${ARGN}
          FILES_MATCHING REGEX "${headers}")
  install(EXPORT ${name} NAMESPACE kernlet:: FILE kernletConfig.cmake DESTINATION "${config_folder}"
          ${ARGN})
  install(FILES "${PROJECT_BINARY_DIR}/kernletConfigVersion.cmake" DESTINATION "${config_folder}"
          ${ARGN})
endfunction()

kernlet_install(kernlet "${CMAKE_INSTALL_LIBDIR}" "${CMAKE_INSTALL_INCLUDEDIR}")
