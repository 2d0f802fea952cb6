// A stand-in for Vulkan's loader. It passes calls on to the real one, named by STAND_IN_LOADER, but
// makes a software driver look like a small GPU: one with several subgroup sizes, gaps in its
// features, and a watchdog. Its clock is imagined, so tests that use it depend on no timing.

#include "stand_in_vulkan.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include <dlfcn.h>

// Tests read and set these through ctypes.
extern "C" {
/// A launch takes this long for each group.
double stand_in_seconds_a_group = 0;
int stand_in_submits = 0, stand_in_recorded_launches = 0;
double stand_in_longest_submit = 0;
/// Of the last pipeline: the subgroup size that it required, or 0, and its stage's flags.
unsigned stand_in_required_size = 0, stand_in_stage_flags = 0;
/// One of Vulkan's features, which the device then lacks.
const char* stand_in_lacks = "";
/// Makes it a GPU with cooperative matrices and subgroups of 32 or 64, whose kernels do
/// nothing. Set it before the device is opened.
int stand_in_has_matrices = 0;
}

namespace {

using namespace stand_in;

constexpr double watchdog = 2;

using Query = std::pair<VkQueryPool, std::uint32_t>;
/// A launch, or else a timestamp.
struct Event {
    std::uint32_t groups = 0;
    Query query{};
};

// kernlet makes all the calls that use these under its queue's lock.
std::map<VkCommandBuffer, std::vector<Event>> events;
std::map<Query, double> readings;
double now = 0;

PFN_vkVoidFunction from_loader(const char* name) {
    static void* const loader = dlopen(std::getenv("STAND_IN_LOADER"), RTLD_NOW);
    return reinterpret_cast<PFN_vkVoidFunction>(dlsym(loader, name));
}
#define REAL(name) reinterpret_cast<PFN_##name>(from_loader(#name))

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* out) {
    REAL(vkGetPhysicalDeviceProperties)(device, out);
    out->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
}

void get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* out) {
    REAL(vkGetPhysicalDeviceProperties2)(device, out);
    out->properties.limits.timestampPeriod = 1;
    if (auto* core = find<VkPhysicalDeviceVulkan11Properties>(
            out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)) {
        core->subgroupSize = stand_in_has_matrices ? 64 : 32;
        if (std::string_view(stand_in_lacks) == "VK_SUBGROUP_FEATURE_QUAD_BIT") {
            core->subgroupSupportedOperations &= ~VK_SUBGROUP_FEATURE_QUAD_BIT;
        }
    }
    if (auto* sizes = find<VkPhysicalDeviceSubgroupSizeControlProperties>(
            out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES)) {
        *sizes = {sizes->sType,
                  sizes->pNext,
                  stand_in_has_matrices ? 32U : 8U,
                  stand_in_has_matrices ? 64U : 32U,
                  16,
                  VK_SHADER_STAGE_COMPUTE_BIT};
    }
}

// The headers of Debian 12 predate VK_KHR_cooperative_matrix.
constexpr std::string_view matrix_extension = "VK_KHR_cooperative_matrix";
constexpr auto matrix_features_type = VkStructureType(1000506000);
struct MatrixFeatures {
    VkBaseOutStructure head;
    VkBool32 present;
};
struct MatrixShape {
    VkBaseOutStructure head;
    std::uint32_t m, n, k, a, b, c, result, saturates, scope;
};

VkResult list_extensions(VkPhysicalDevice device, const char* layer, std::uint32_t* count,
                         VkExtensionProperties* out) {
    std::uint32_t own = 0;
    REAL(vkEnumerateDeviceExtensionProperties)(device, layer, &own, nullptr);
    *count = own + stand_in_has_matrices;
    if (out && stand_in_has_matrices) {
        out[own] = {};
        matrix_extension.copy(out[own].extensionName, matrix_extension.size());
    }
    return REAL(vkEnumerateDeviceExtensionProperties)(device, layer, &own, out);
}

/// float16 into float32, for a subgroup.
VkResult list_shapes(VkPhysicalDevice, std::uint32_t* count, MatrixShape* out) {
    *count = 1;
    if (out) {
        *out = {out->head, 16, 16, 16, 0, 0, 1, 1, 0, 3};
    }
    return VK_SUCCESS;
}

VkResult create_device(VkPhysicalDevice device, const VkDeviceCreateInfo* given,
                       const VkAllocationCallbacks* allocator, VkDevice* out) {
    const auto names =
        without(matrix_extension, given->ppEnabledExtensionNames, given->enabledExtensionCount);
    VkDeviceCreateInfo info = *given;
    info.enabledExtensionCount = names.size();
    info.ppEnabledExtensionNames = names.data();
    return REAL(vkCreateDevice)(device, &info, allocator, out);
}

void get_features2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* out) {
    REAL(vkGetPhysicalDeviceFeatures2)(device, out);
    auto* const v11 = find<VkPhysicalDeviceVulkan11Features>(
        out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES);
    auto* const v12 = find<VkPhysicalDeviceVulkan12Features>(
        out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
#define MAY_LACK(version, name) version->name &= std::string_view(stand_in_lacks) != #name
    MAY_LACK(v11, storageBuffer16BitAccess);
    MAY_LACK(v11, uniformAndStorageBuffer16BitAccess);
    MAY_LACK(v11, storagePushConstant16);
    MAY_LACK(v12, storageBuffer8BitAccess);
    MAY_LACK(v12, uniformAndStorageBuffer8BitAccess);
    MAY_LACK(v12, storagePushConstant8);
    VkPhysicalDeviceFeatures* const core = &out->features;
    MAY_LACK(core, shaderImageGatherExtended);
    MAY_LACK(core, shaderStorageImageReadWithoutFormat);
    MAY_LACK(core, shaderStorageImageWriteWithoutFormat);
    if (auto* const floats = find<VkPhysicalDeviceShaderAtomicFloatFeaturesEXT>(
            out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT)) {
        MAY_LACK(floats, shaderSharedFloat32Atomics);
        MAY_LACK(floats, shaderSharedFloat32AtomicAdd);
        MAY_LACK(floats, shaderImageFloat32AtomicAdd);
    }
    if (auto* const matrices = find<MatrixFeatures>(out, matrix_features_type)) {
        matrices->present = stand_in_has_matrices;
    }
}

VkResult create_pipelines(VkDevice device, VkPipelineCache cache, std::uint32_t,
                          const VkComputePipelineCreateInfo* given,
                          const VkAllocationCallbacks* allocator, VkPipeline* out) {
    const auto* size = find<VkPipelineShaderStageRequiredSubgroupSizeCreateInfo>(
        given->stage.pNext,
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
    stand_in_required_size = size ? size->requiredSubgroupSize : 0;
    VkComputePipelineCreateInfo info = *given;
    stand_in_stage_flags = std::exchange(info.stage.flags, 0);
    info.stage.pNext = nullptr;
    info.stage.pName = stand_in_has_matrices ? "main" : info.stage.pName;
    return REAL(vkCreateComputePipelines)(device, cache, 1, &info, allocator, out);
}

VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo* given,
                       const VkAllocationCallbacks* allocator, VkShaderModule* out) {
    const VkShaderModuleCreateInfo info = stand_in_has_matrices ? empty_kernel() : *given;
    return REAL(vkCreateShaderModule)(device, &info, allocator, out);
}

VkResult begin(VkCommandBuffer commands, const VkCommandBufferBeginInfo* info) {
    events[commands].clear();
    return REAL(vkBeginCommandBuffer)(commands, info);
}

void dispatch(VkCommandBuffer commands, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
    events[commands].push_back({x * y * z});
    ++stand_in_recorded_launches;
    REAL(vkCmdDispatch)(commands, x, y, z);
}

void write_timestamp(VkCommandBuffer commands, VkPipelineStageFlagBits stage, VkQueryPool pool,
                     std::uint32_t index) {
    events[commands].push_back({0, {pool, index}});
    REAL(vkCmdWriteTimestamp)(commands, stage, pool, index);
}

VkResult submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
    const double start = now;
    for (const VkSubmitInfo* info = infos; info != infos + count; ++info) {
        for (std::uint32_t i = 0; i < info->commandBufferCount; ++i) {
            for (const auto& [groups, query] : events[info->pCommandBuffers[i]]) {
                now += stand_in_seconds_a_group * groups;
                readings[query] = now;
            }
        }
    }
    ++stand_in_submits;
    stand_in_longest_submit = std::max(stand_in_longest_submit, now - start);
    return now - start > watchdog ? VK_ERROR_DEVICE_LOST
                                  : REAL(vkQueueSubmit)(queue, count, infos, fence);
}

VkResult read_timestamp(VkDevice, VkQueryPool pool, std::uint32_t index, std::uint32_t, std::size_t,
                        std::uint64_t* out, VkDeviceSize, VkQueryResultFlags) {
    *out = std::uint64_t(readings.at({pool, index}) * 1e9);
    return VK_SUCCESS;
}

PFN_vkVoidFunction replaced(std::string_view name, PFN_vkVoidFunction real) {
    static const Functions ours{
        {"vkGetInstanceProcAddr", any(vkGetInstanceProcAddr)},
        {"vkGetPhysicalDeviceProperties", any(get_properties)},
        {"vkGetPhysicalDeviceProperties2", any(get_properties2)},
        {"vkGetPhysicalDeviceFeatures2", any(get_features2)},
        {"vkEnumerateDeviceExtensionProperties", any(list_extensions)},
        {"vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR", any(list_shapes)},
        {"vkCreateDevice", any(create_device)},
        {"vkCreateShaderModule", any(create_module)},
        {"vkCreateComputePipelines", any(create_pipelines)},
        {"vkBeginCommandBuffer", any(begin)},
        {"vkCmdDispatch", any(dispatch)},
        {"vkCmdWriteTimestamp", any(write_timestamp)},
        {"vkQueueSubmit", any(submit)},
        {"vkGetQueryPoolResults", any(read_timestamp)}};
    const auto found = ours.find(name);
    return found == ours.end() ? real : found->second;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
    return replaced(name, REAL(vkGetInstanceProcAddr)(instance, name));
}
PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice device, const char* name) {
    return replaced(name, REAL(vkGetDeviceProcAddr)(device, name));
}
VkResult vkEnumerateInstanceVersion(std::uint32_t* out) {
    return REAL(vkEnumerateInstanceVersion)(out);
}
VkResult vkEnumerateInstanceExtensionProperties(const char* layer, std::uint32_t* count,
                                                VkExtensionProperties* out) {
    return REAL(vkEnumerateInstanceExtensionProperties)(layer, count, out);
}
VkResult vkCreateInstance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                          VkInstance* out) {
    return REAL(vkCreateInstance)(info, allocator, out);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
