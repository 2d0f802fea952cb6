# Gives the target kernlet_wave: the system's Boost.Wave, or one built from Boost's source.
set(KERNLET_BOOST_SOURCE "" CACHE PATH "Holds libs/wave and libs/filesystem, for a cross-build")

if(NOT KERNLET_BOOST_SOURCE)
  # Debian's static archives cannot go into a shared object.
  set(Boost_USE_STATIC_LIBS OFF)
  find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS wave filesystem thread)
  add_library(kernlet_wave INTERFACE)
  target_link_libraries(kernlet_wave INTERFACE Boost::wave Boost::filesystem Boost::thread)
  return()
endif()

file(GLOB_RECURSE sources "${KERNLET_BOOST_SOURCE}/libs/wave/src/*.cpp"
     "${KERNLET_BOOST_SOURCE}/libs/filesystem/src/*.cpp")
# kernlet compiles the lexer itself, and asks for no temporary names.
list(FILTER sources EXCLUDE REGEX "/(instantiate_re2c_lexer[a-z_]*|unique_path)\\.cpp$")
add_library(kernlet_wave STATIC ${sources})
kernlet_headers(boost boost/wave.hpp)
target_link_libraries(kernlet_wave PUBLIC kernlet_boost)
target_compile_options(kernlet_wave PRIVATE -O1 -w)
# kernlet runs it under a lock.
target_compile_definitions(kernlet_wave PUBLIC BOOST_WAVE_SUPPORT_THREADING=0
                                               BOOST_NO_CXX98_FUNCTION_BASE)
