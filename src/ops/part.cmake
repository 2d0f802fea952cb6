file(GLOB ops_kernels CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/kernels/*")
kernlet_embed(ops_kernels "${CMAKE_CURRENT_LIST_DIR}/kernels" ${ops_kernels})
