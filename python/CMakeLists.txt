find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# DLPack's makers ship its header in the package apache-tvm-ffi; Debian 12's predates DLPack 1.
# Importing that package would load PyTorch.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(*u.find_spec('tvm_ffi').submodule_search_locations)"
  OUTPUT_VARIABLE tvm_ffi OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT EXISTS "${tvm_ffi}/include/dlpack/dlpack.h")
  message(FATAL_ERROR "dlpack.h is missing. Run: ${Python_EXECUTABLE} -m pip install --group build")
endif()

file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${bindings})
kernlet_unity(_core ${bindings})
target_compile_definitions(_core PRIVATE KERNLET_VERSION="${PROJECT_VERSION}")
target_include_directories(_core SYSTEM PRIVATE "${tvm_ffi}/include")
target_link_libraries(_core PRIVATE Python::NumPy)
if(KERNLET_STATIC_RUNTIME)
  # An exception must not cross from one runtime to another, so the module holds all of kernlet.
  target_link_libraries(_core PRIVATE kernlet_layers)
  add_dependencies(_core kernlet)
else()
  target_link_libraries(_core PRIVATE kernlet kernlet_platform)
endif()

# <build>/python holds an importable package, whose Python files are links to the sources.
set(package "${CMAKE_CURRENT_BINARY_DIR}/kernlet")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}"
                                       INSTALL_RPATH "${KERNLET_OWN_FOLDER}")
file(MAKE_DIRECTORY "${package}")
file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/kernlet" kernlet/[a-z]* kernlet/*.py*)
foreach(name IN LISTS files)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/kernlet/${name}" "${package}/${name}" SYMBOLIC)
endforeach()
add_custom_target(kernlet_python DEPENDS _core)

set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS _core LIBRARY DESTINATION kernlet ${in_wheel})
kernlet_install(python kernlet kernlet/include ${in_wheel})
kernlet_install_link_name(DESTINATION kernlet ${in_wheel})
