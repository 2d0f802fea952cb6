kernlet_layer(metal_library core)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h)
kernlet_embed(kernlet_metal_library metal_library "${CMAKE_CURRENT_SOURCE_DIR}" ${headers})
