#include "backends/vulkan/capabilities.hpp"

#include "backends/common/target_limits.hpp"
#include "platform/process.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

namespace kernlet::backend::vulkan {
namespace {

constexpr std::uint32_t apple = 0x106b;

template <class Head, class Link> void chain(Head& head, Link& link, VkStructureType type) {
    link.sType = type;
    link.pNext = head.pNext;
    head.pNext = &link;
}

Features features_of(const Capabilities& has) {
    constexpr VkSubgroupFeatureFlags subgroup_operations =
        VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT |
        VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_BALLOT_BIT |
        VK_SUBGROUP_FEATURE_SHUFFLE_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT;
    const bool subgroups =
        (has.properties11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
        (has.properties11.subgroupSupportedOperations & subgroup_operations) == subgroup_operations;
    const bool storage16 =
        has.v11.storageBuffer16BitAccess && has.v11.uniformAndStorageBuffer16BitAccess;

    const VkPhysicalDeviceVulkan12Properties& floats = has.properties12;

    Features features;
    for (const auto& [name, present] : std::initializer_list<std::pair<const char*, bool>>{
             {"f16", has.v12.shaderFloat16 && storage16},
             {"f64", has.core.features.shaderFloat64},
             {"i8", has.v12.shaderInt8 && has.v12.storageBuffer8BitAccess},
             {"i16", has.core.features.shaderInt16 && storage16},
             {"i64", has.core.features.shaderInt64},
             {"addresses", has.v12.bufferDeviceAddress && has.core.features.shaderInt64},
             {"subgroups", subgroups},
             {"subgroups_clustered", subgroups && (has.properties11.subgroupSupportedOperations &
                                                   VK_SUBGROUP_FEATURE_CLUSTERED_BIT)},
             {"subgroup_size_control",
              has.sizes_subgroups() &&
                  has.subgroup_sizes.minSubgroupSize != has.subgroup_sizes.maxSubgroupSize},
             {"dot_product", has.v13.shaderIntegerDotProduct},
             {"variable_pointers", has.v11.variablePointers},
             {"memory_model", has.v12.vulkanMemoryModel},
             {"scalar_layout", has.v12.scalarBlockLayout},
             {"bf16", has.bfloat16.type && storage16},
             {"cooperative_matrix", !has.matrix_shapes.empty()},
             {"tiles", !has.tile_shapes.empty()},
             {"float_controls", floats.shaderRoundingModeRTEFloat16 &&
                                    floats.shaderRoundingModeRTEFloat32 &&
                                    floats.shaderSignedZeroInfNanPreserveFloat16 &&
                                    floats.shaderSignedZeroInfNanPreserveFloat32},
             {"subnormals",
              floats.shaderDenormPreserveFloat16 && floats.shaderDenormPreserveFloat32},
             {"clock", has.clock.shaderSubgroupClock},
             {"group_memory_blocks",
              has.explicit_layout.workgroupMemoryExplicitLayout8BitAccess &&
                  has.explicit_layout.workgroupMemoryExplicitLayout16BitAccess},
             {"atomic_f16", has.atomic_float2.shaderBufferFloat16AtomicAdd},
             {"atomic_f64", has.atomic_float.shaderBufferFloat64AtomicAdd},
             {"atomic_f16_min_max", has.atomic_float2.shaderBufferFloat16AtomicMinMax},
             {"atomic_f32_min_max", has.atomic_float2.shaderBufferFloat32AtomicMinMax},
             {"atomic_f64_min_max", has.atomic_float2.shaderBufferFloat64AtomicMinMax},
             {"atomic_i64", has.v12.shaderBufferInt64Atomics && has.v12.shaderSharedInt64Atomics},
             {"atomic_f32", has.atomic_float.shaderBufferFloat32Atomics &&
                                has.atomic_float.shaderBufferFloat32AtomicAdd}}) {
        if (present) {
            features.emplace(name);
        }
    }
    return features;
}

Limits limits_of(const Capabilities& has) {
    const VkPhysicalDeviceLimits& driver = has.limits();
    Limits limits;
    for (const VkMemoryHeap& heap : std::span(has.memory.memoryHeaps, has.memory.memoryHeapCount)) {
        if (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) {
            limits.memory_size = std::max(limits.memory_size, heap.size);
        }
    }
    limits.max_buffer_size = std::min(limits.memory_size, has.properties11.maxMemoryAllocationSize);
    if (has.properties13.maxBufferSize) {
        limits.max_buffer_size = std::min(limits.max_buffer_size, has.properties13.maxBufferSize);
    }
    limits.max_storage_binding_size = driver.maxStorageBufferRange;
    limits.max_uniform_binding_size = driver.maxUniformBufferRange;
    limits.max_group_memory = driver.maxComputeSharedMemorySize;
    limits.max_group_threads = driver.maxComputeWorkGroupInvocations;
    std::ranges::copy(driver.maxComputeWorkGroupSize, limits.max_group_size.begin());
    // A launch past the driver's own limit is split.
    limits.max_groups.fill(std::numeric_limits<std::uint32_t>::max());
    limits.subgroup_size = has.properties11.subgroupSize;
    const auto& sizes = has.subgroup_sizes;
    limits.min_subgroup_size = sizes.sType ? sizes.minSubgroupSize : limits.subgroup_size;
    limits.max_subgroup_size = sizes.sType ? sizes.maxSubgroupSize : limits.subgroup_size;
    limits.max_texture_size = std::min(
        {driver.maxImageDimension1D, driver.maxImageDimension2D, driver.maxImageDimensionCube});
    limits.max_texture_size_3d = driver.maxImageDimension3D;
    limits.max_texture_layers = driver.maxImageArrayLayers;
    return limits;
}

/// What Vulkan promises of every device, and no user sees among the Limits.
void lower_to_minimum(VkPhysicalDeviceLimits& limits) {
    std::ranges::fill(limits.maxComputeWorkGroupCount, 65535u);
    limits.maxPushConstantsSize = 128;
    limits.minStorageBufferOffsetAlignment = limits.minUniformBufferOffsetAlignment = 256;
}

} // namespace

bool disabled(std::string_view name) {
    const std::string names = platform::variable("KERNLET_VULKAN_DISABLE");
    return names == "all" ||
           fmt::format(",{},", names).find(fmt::format(",{},", name)) != std::string::npos;
}

Capabilities::Capabilities(const PhysicalDevice& physical)
    : api_version(physical.properties.apiVersion), is_moltenvk(physical.is_moltenvk) {
    const GladVulkanContext& vk = instance().vk;
    core.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
    properties.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2;
    chain(core, v11, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES);
    chain(core, v12, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    chain(properties, properties11, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
    chain(properties, properties12, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES);
    if (disabled("VK_VERSION_1_3")) {
        api_version = VK_API_VERSION_1_2;
    }
    if (api_version >= VK_API_VERSION_1_3) {
        chain(core, v13, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
        chain(properties, properties13, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES);
        chain(properties, subgroup_sizes,
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
    }
    choose_extensions(physical.handle);
    vk.GetPhysicalDeviceFeatures2(physical.handle, &core);
    vk.GetPhysicalDeviceProperties2(physical.handle, &properties);
    vk.GetPhysicalDeviceMemoryProperties(physical.handle, &memory);
    if (is_moltenvk && physical.properties.vendorID == apple) {
        // Metal tells no least size, so MoltenVK guesses 4. Apple's GPUs have only the one.
        subgroup_sizes.minSubgroupSize = subgroup_sizes.maxSubgroupSize;
    }
    if (cooperative_matrix.cooperativeMatrix) {
        matrix_shapes = matrix_shapes_of(physical.handle, bfloat16.cooperative_matrix);
    }
    v12.bufferDeviceAddress &= !disabled("bufferDeviceAddress");
    if (tiles.has_all() && v12.bufferDeviceAddress && core.features.shaderInt64) {
        tile_shapes = tile_shapes_of(physical.handle, bfloat16.cooperative_matrix);
    }
    if (wants_vulkan_minimum()) {
        lower_to_minimum(properties.properties.limits);
    }

    // No kernel can use these, and some drivers do more work with them on.
    v11.protectedMemory = VK_FALSE;
    v12.bufferDeviceAddressCaptureReplay = VK_FALSE;
    v12.bufferDeviceAddressMultiDevice = VK_FALSE;
    // No kernel can use these either, which some drivers forbid beside robust access.
    v12.descriptorBindingUniformBufferUpdateAfterBind = VK_FALSE;
    v12.descriptorBindingStorageBufferUpdateAfterBind = VK_FALSE;
    v12.descriptorBindingUniformTexelBufferUpdateAfterBind = VK_FALSE;
    v12.descriptorBindingStorageTexelBufferUpdateAfterBind = VK_FALSE;
    // On its own, the memory model would forbid the device scope that atomics use.
    v12.vulkanMemoryModel &= v12.vulkanMemoryModelDeviceScope;
}

void Capabilities::choose_extensions(VkPhysicalDevice physical) {
    const auto offered = enumerate<VkExtensionProperties>(
        instance().vk.EnumerateDeviceExtensionProperties, physical, nullptr);
    const auto enable = [&](const char* name) {
        const bool found = has_extension(offered, name);
        if (found) {
            extensions.push_back(name);
        }
        return found;
    };
    const auto option = [&](const char* name, auto& head, auto& link, VkStructureType type) {
        if (!disabled(name) && enable(name)) {
            chain(head, link, type);
        }
    };

    // A driver that offers this one requires it. Its features stay off: no view swizzles, changes
    // the format or slices a volume, and no sampler compares or has a bias.
    enable("VK_KHR_portability_subset");
    enable("VK_KHR_shader_non_semantic_info");
    if (api_version < VK_API_VERSION_1_3 && enable("VK_EXT_subgroup_size_control")) {
        chain(core, size_control, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES);
        chain(properties, subgroup_sizes,
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
    }
    option(VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME, properties, push_descriptors,
           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PUSH_DESCRIPTOR_PROPERTIES_KHR);
    option(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME, properties, host_import,
           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT);
    option(VK_EXT_ROBUSTNESS_2_EXTENSION_NAME, core, robustness,
           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT);
    option(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME, core, atomic_float,
           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT);
    if (atomic_float.sType) {
        option(VK_EXT_SHADER_ATOMIC_FLOAT_2_EXTENSION_NAME, core, atomic_float2,
               VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_2_FEATURES_EXT);
    }
    option(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, core, cooperative_matrix,
           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR);
    if (cooperative_matrix.sType) {
        option(TileFeatures::extension, core, tiles, VkStructureType(TileFeatures::number));
    }
    option(Bfloat16Features::extension, core, bfloat16, VkStructureType(Bfloat16Features::number));
    option(VK_KHR_SHADER_CLOCK_EXTENSION_NAME, core, clock,
           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CLOCK_FEATURES_KHR);
    option(VK_KHR_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_EXTENSION_NAME, core, uniform_control_flow,
           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR);
    option(VK_KHR_SHADER_MAXIMAL_RECONVERGENCE_EXTENSION_NAME, core, reconvergence,
           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR);
    option(VK_KHR_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_EXTENSION_NAME, core, explicit_layout,
           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR);
}

compiler::Environment Capabilities::environment() const {
    compiler::Environment made{
        .target = compiler::Target::spirv,
        .features = features_of(*this),
        .limits = limits_of(*this),
        .spirv_version = api_version >= VK_API_VERSION_1_3 ? 0x00010600u : 0x00010500u,
        .matrix_shapes = matrix_shapes,
        .tile_shapes = tile_shapes,
        .driver =
            properties12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE ? compiler::Driver::mesa_software
            : properties12.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY ? compiler::Driver::nvidia
                                                                       : compiler::Driver::other,
        .most_sized_subgroups =
            sizes_subgroups() ? subgroup_sizes.maxComputeWorkgroupSubgroups : 0};
    take_on_target_limits(made);
    return made;
}

} // namespace kernlet::backend::vulkan
