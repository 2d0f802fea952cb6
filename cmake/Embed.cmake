# kernlet_embed(<target> <function> <folder> <file>...) puts text files into a target and defines
#     std::span<const kernlet::EmbeddedFile> kernlet::<function>();
# Each file is named by its path from <folder>.
if(CMAKE_SCRIPT_MODE_FILE)
  set(code "#include \"core/embedded.hpp\"\n#include <span>\nnamespace kernlet {\n")
  string(APPEND code "std::span<const EmbeddedFile> ${FUNCTION}() {\n")
  string(APPEND code "using namespace std::literals;\nstatic constexpr EmbeddedFile files[] = {\n")
  foreach(path IN LISTS FILES)
    file(READ "${path}" text)
    file(RELATIVE_PATH name "${FOLDER}" "${path}")
    string(APPEND code "{\"${name}\"sv, R\"kernlet(${text})kernlet\"sv},\n")
  endforeach()
  file(WRITE "${OUTPUT}" "${code}};\nreturn files;\n}\n}\n")
  return()
endif()

function(kernlet_embed target function folder)
  set(output "${PROJECT_BINARY_DIR}/generated/${function}.cpp")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DFUNCTION=${function}" "-DFOLDER=${folder}" "-DFILES=${ARGN}"
            "-DOUTPUT=${output}" -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${ARGN} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    VERBATIM)
  target_sources(${target} PRIVATE "${output}")
endfunction()
