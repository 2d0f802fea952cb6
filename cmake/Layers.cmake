# kernlet_layer(<name> [<layer below>...]) makes the target kernlet_<name> of the current folder.
# Its include path holds its own folder and those of the layers below it, so a file that includes a
# higher layer does not compile.
function(kernlet_layer name)
  set(target kernlet_${name})
  set(view "${PROJECT_BINARY_DIR}/layers/${name}")
  file(MAKE_DIRECTORY "${view}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${view}/${name}" SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PUBLIC "${view}")
  list(TRANSFORM ARGN PREPEND kernlet_)
  target_link_libraries(${target} PUBLIC ${ARGN})
  target_link_libraries(kernlet_layers INTERFACE ${target} $<TARGET_OBJECTS:${target}>)
  kernlet_unity(${target} ${sources})
endfunction()
