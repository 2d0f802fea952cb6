kernlet_layer(ops core)
file(GLOB kernels CONFIGURE_DEPENDS kernels/*)
kernlet_embed(kernlet_ops ops_kernels "${CMAKE_CURRENT_SOURCE_DIR}/kernels" ${kernels})
