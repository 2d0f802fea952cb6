kernlet_layer(backends compiler)

# glad generates the Vulkan header and loader, so that neither building nor running needs an SDK.
set(glad_folder "${PROJECT_BINARY_DIR}/generated/glad")
set(glad_extensions
    VK_EXT_external_memory_host
    VK_EXT_layer_settings
    VK_EXT_robustness2
    VK_EXT_shader_atomic_float
    VK_EXT_shader_atomic_float2
    VK_KHR_cooperative_matrix
    VK_KHR_portability_enumeration
    VK_KHR_push_descriptor
    VK_KHR_shader_clock
    VK_KHR_shader_maximal_reconvergence
    VK_KHR_shader_subgroup_uniform_control_flow
    VK_KHR_workgroup_memory_explicit_layout)
list(JOIN glad_extensions "," glad_extensions)
add_custom_command(
  OUTPUT "${glad_folder}/src/vulkan.c" "${glad_folder}/include/glad/vulkan.h"
  COMMAND "${Python_EXECUTABLE}" -m glad --quiet --reproducible --api vulkan=1.3 --extensions
          "${glad_extensions}" --out-path "${glad_folder}" c --mx --loader
  VERBATIM)
target_sources(kernlet_backends PRIVATE "${glad_folder}/src/vulkan.c"
                                    "${glad_folder}/include/glad/vulkan.h")
set_source_files_properties("${glad_folder}/src/vulkan.c" PROPERTIES COMPILE_OPTIONS -w)
target_include_directories(kernlet_backends SYSTEM PRIVATE "${glad_folder}/include")

# Kernels under `debug` call it at each access, so it is of no use unoptimized.
set_source_files_properties(cpu/checker.cpp PROPERTIES COMPILE_OPTIONS -O2)
