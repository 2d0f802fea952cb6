kernlet_layer(platform core)
target_link_libraries(kernlet_platform PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
