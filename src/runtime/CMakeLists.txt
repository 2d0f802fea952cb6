kernlet_layer(runtime backends)
set_property(SOURCE kernel/kernel_cache.cpp PROPERTY COMPILE_DEFINITIONS
             KERNLET_VERSION="${PROJECT_VERSION}")
