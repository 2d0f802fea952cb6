kernlet_layer(runtime backends)
target_link_libraries(kernlet_runtime PRIVATE kernlet_xxhash)
set_property(SOURCE kernel/kernel_cache.cpp PROPERTY COMPILE_DEFINITIONS
             KERNLET_VERSION="${PROJECT_VERSION}")
