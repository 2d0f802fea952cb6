#pragma once

#include "backends/backend.hpp"
#include "backends/vulkan/instance.hpp"
#include "backends/vulkan/matrix_shapes.hpp"

#include <string_view>
#include <vector>

namespace kernlet::backend::vulkan {

/// Whether KERNLET_VULKAN_DISABLE lists `name`, or is "all".
bool disabled(std::string_view name);

/// What a device offers and kernlet turns on. A struct of a missing extension is all zeros.
/// The structs point at each other, as vkCreateDevice wants them.
struct Capabilities : Resource {
    explicit Capabilities(const PhysicalDevice& physical);

    std::vector<const char*> extensions;
    std::uint32_t api_version = 0;
    bool is_moltenvk = false;

    VkPhysicalDeviceFeatures2 core{};
    VkPhysicalDeviceVulkan11Features v11{};
    VkPhysicalDeviceVulkan12Features v12{};
    VkPhysicalDeviceVulkan13Features v13{};
    VkPhysicalDeviceSubgroupSizeControlFeatures size_control{};
    VkPhysicalDeviceRobustness2FeaturesEXT robustness{};
    VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomic_float{};
    VkPhysicalDeviceShaderAtomicFloat2FeaturesEXT atomic_float2{};
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR cooperative_matrix{};
    Bfloat16Features bfloat16{};
    TileFeatures tiles{};
    VkPhysicalDeviceShaderClockFeaturesKHR clock{};
    VkPhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR uniform_control_flow{};
    VkPhysicalDeviceShaderMaximalReconvergenceFeaturesKHR reconvergence{};
    VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR explicit_layout{};

    VkPhysicalDeviceProperties2 properties{};
    VkPhysicalDeviceVulkan11Properties properties11{};
    VkPhysicalDeviceVulkan12Properties properties12{};
    VkPhysicalDeviceVulkan13Properties properties13{};
    VkPhysicalDeviceSubgroupSizeControlProperties subgroup_sizes{};
    VkPhysicalDevicePushDescriptorPropertiesKHR push_descriptors{};
    VkPhysicalDeviceExternalMemoryHostPropertiesEXT host_import{};
    VkPhysicalDeviceMemoryProperties memory{};
    std::vector<MatrixShape> matrix_shapes;
    std::vector<compiler::TileShape> tile_shapes;

    const VkPhysicalDeviceLimits& limits() const { return properties.properties.limits; }
    /// Whether a kernel can require a size of subgroup.
    bool sizes_subgroups() const {
        return (v13.subgroupSizeControl || size_control.subgroupSizeControl) &&
               (subgroup_sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT);
    }
    /// The features and limits, as the shader layer and users see them.
    compiler::Environment environment() const;

  private:
    void choose_extensions(VkPhysicalDevice physical);
};

} // namespace kernlet::backend::vulkan
