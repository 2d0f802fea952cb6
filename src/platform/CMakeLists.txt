# The headers here are all that the rest of kernlet knows of the system. Its folder's system.cmake
# sets KERNLET_PLATFORM_FOLDERS to those that implement them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(folder IN LISTS KERNLET_PLATFORM_FOLDERS)
  file(GLOB own CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(APPEND sources ${own})
endforeach()
kernlet_layer(platform core SOURCES ${sources})
target_link_libraries(kernlet_platform PUBLIC ${KERNLET_SYSTEM_LIBRARIES})
