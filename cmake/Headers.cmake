include_guard()

# kernlet_headers(<name> <header>) makes the target kernlet_<name> of a library of headers, and sets
# <name>_headers to their folder. A package's own CMake files would tie it to the building machine.
function(kernlet_headers name header)
  find_path(${name}_headers ${header} REQUIRED)
  add_library(kernlet_${name} INTERFACE)
  target_include_directories(kernlet_${name} SYSTEM INTERFACE "${${name}_headers}")
endfunction()
