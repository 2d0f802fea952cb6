# Debian's static Boost archives cannot go into a shared object.
set(Boost_USE_STATIC_LIBS OFF)
find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS wave filesystem thread)
target_link_libraries(kernlet_core PUBLIC Boost::wave Boost::filesystem Boost::thread)
