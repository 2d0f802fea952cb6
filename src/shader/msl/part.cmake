file(GLOB_RECURSE msl_library CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/library/*.h")
kernlet_embed(msl_library "${CMAKE_CURRENT_LIST_DIR}/library" ${msl_library})
