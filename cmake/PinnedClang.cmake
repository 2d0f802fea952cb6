# Sets KERNLET_PINNED_CLANG to the requirement in pyproject.toml that brings clang.
file(READ "${PROJECT_SOURCE_DIR}/pyproject.toml" pyproject)
string(REGEX MATCH "ziglang==[0-9.]+" KERNLET_PINNED_CLANG "${pyproject}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)

# Not in the build folder, where Python would import the link below.
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import ziglang; print(ziglang.__path__[0])"
                WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
                OUTPUT_VARIABLE ziglang_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)

# Lets the copy of kernlet's code that is built in the current folder find that package, if Python
# has it, with no installation.
function(kernlet_link_pinned_clang)
  if(ziglang_folder)
    file(CREATE_LINK "${ziglang_folder}" "${CMAKE_CURRENT_BINARY_DIR}/ziglang" SYMBOLIC)
  endif()
endfunction()
