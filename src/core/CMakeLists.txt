kernlet_layer(core)
target_include_directories(kernlet_core PUBLIC "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(kernlet_core PUBLIC kernlet_fmt)
