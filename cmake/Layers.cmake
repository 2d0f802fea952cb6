# kernlet_layer(<name> [<layer below>...] [SOURCES <file>...]) makes the target kernlet_<name> of the
# current folder, by default from all its sources. Its include path holds its own folder and those of
# the layers below it, so a file that includes a higher layer does not compile.
function(kernlet_layer name)
  set(target kernlet_${name})
  set(view "${PROJECT_BINARY_DIR}/layers/${name}")
  file(MAKE_DIRECTORY "${view}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${view}/${name}" SYMBOLIC)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" SOURCES)
  if(NOT layer_SOURCES)
    file(GLOB_RECURSE layer_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(${target} OBJECT ${layer_SOURCES})
  target_include_directories(${target} PUBLIC "${view}")
  list(TRANSFORM layer_UNPARSED_ARGUMENTS PREPEND kernlet_ OUTPUT_VARIABLE below)
  target_link_libraries(${target} PUBLIC ${below})
  target_link_libraries(kernlet_layers INTERFACE ${target} $<TARGET_OBJECTS:${target}>)
  kernlet_unity(${target} ${layer_SOURCES})
endfunction()
