kernlet_layer(kernel_library core)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h)
kernlet_embed(kernlet_kernel_library kernel_library "${CMAKE_CURRENT_SOURCE_DIR}" ${headers})
