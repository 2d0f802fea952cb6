# What `find_package(kernlet)` finds. Every dependency is private, so it needs no other package.
include(CMakePackageConfigHelpers)
set(config_folder "${CMAKE_INSTALL_LIBDIR}/cmake/kernlet")
write_basic_package_version_file(kernletConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS kernlet EXPORT kernlet)
install(DIRECTORY include/kernlet TYPE INCLUDE)
install(EXPORT kernlet NAMESPACE kernlet:: FILE kernletConfig.cmake DESTINATION "${config_folder}")
install(FILES "${PROJECT_BINARY_DIR}/kernletConfigVersion.cmake" DESTINATION "${config_folder}")
