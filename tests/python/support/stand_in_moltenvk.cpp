// A stand-in for MoltenVK on an M1, over Mesa's software driver. Like MoltenVK it is a driver that
// can also be opened in the loader's place. Behind the loader, the validation layers check each
// call against what it reports. It refuses, itself, what MoltenVK would fail on or get wrong.
//
// It reports what both drivers have, and Mesa's id, so that kernlet still works round Mesa's
// faults.
//
// STAND_IN_M1          With 1, it reports the M1's own sizes and id, and kernels do nothing.
// STAND_IN_F64         With 1, it keeps 64-bit floats, of which kernlet makes MSL's `fma` on Mesa.
// STAND_IN_VERSION     MoltenVK's version, if not 10402.
// STAND_IN_OLD_LOADER  With 1, it hides VK_EXT_layer_settings, as loaders before 1.3.272 do.

#include "stand_in_vulkan.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>
#include <string>

#include <dlfcn.h>

namespace {

using namespace stand_in;

unsigned long setting(const char* name, unsigned long usual) {
    const char* text = std::getenv(name);
    return text ? std::stoul(text) : usual;
}

const bool is_m1 = setting("STAND_IN_M1", 0);
const bool keeps_f64 = setting("STAND_IN_F64", 0);
const std::uint32_t version = setting("STAND_IN_VERSION", 10402);
const bool argument_buffers = setting("MVK_CONFIG_USE_METAL_ARGUMENT_BUFFERS", version >= 10210);

VkInstance instance = nullptr;
bool fast_math = true;

struct SetLayout {
    std::uint32_t buffers = 0;
    bool pushed = false;
};
std::mutex mutex;
std::map<VkDescriptorSetLayout, SetLayout> set_layouts;
/// Each command buffer with a timestamp, and whether a launch came after that.
std::map<VkCommandBuffer, bool> timed;

void* from_mesa(const char* name) {
    static void* const mesa = dlopen("libvulkan_lvp.so", RTLD_NOW);
    return dlsym(mesa, name);
}

PFN_vkVoidFunction real(VkInstance of, const char* name) {
    return reinterpret_cast<PFN_vkGetInstanceProcAddr>(from_mesa("vk_icdGetInstanceProcAddr"))(
        of, name);
}
#define REAL(name) reinterpret_cast<PFN_##name>(real(instance, #name))
#define FIND(chain, Name, TYPE)                                                                    \
    find<VkPhysicalDevice##Name>(chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##TYPE)

VkResult refuse(const std::string& what) {
    std::fprintf(stderr, "The stand-in for MoltenVK refuses %s.\n", what.c_str());
    return VK_ERROR_INITIALIZATION_FAILED;
}

VkResult list(const std::vector<std::string_view>& names, std::uint32_t* count,
              VkExtensionProperties* out) {
    *count = out ? std::min<std::size_t>(*count, names.size()) : names.size();
    for (std::uint32_t i = 0; out && i < *count; ++i) {
        out[i] = {{}, 1};
        names[i].copy(out[i].extensionName, names[i].size());
    }
    return *count < names.size() ? VK_INCOMPLETE : VK_SUCCESS;
}

// The headers of Debian 12 predate VK_EXT_layer_settings.
constexpr std::string_view settings_extension = "VK_EXT_layer_settings";
constexpr auto settings_type = VkStructureType(1000496000);
struct Setting {
    const char *layer, *name;
    std::uint32_t type, count;
    const std::int32_t* values;
};
struct Settings {
    VkBaseOutStructure head;
    std::uint32_t count;
    const Setting* items;
};

VkResult list_instance_extensions(const char*, std::uint32_t* count, VkExtensionProperties* out) {
    std::vector<std::string_view> names{"VK_EXT_metal_surface"};
    if (version >= 10207 && !setting("STAND_IN_OLD_LOADER", 0)) {
        names.push_back(settings_extension);
    }
    return list(names, count, out);
}

VkResult create_instance(const VkInstanceCreateInfo* given, const VkAllocationCallbacks* allocator,
                         VkInstance* out) {
    const auto names =
        without(settings_extension, given->ppEnabledExtensionNames, given->enabledExtensionCount);
    std::map<std::string_view, unsigned long> values;
    for (const char* name : {"MVK_CONFIG_FAST_MATH_ENABLED", "MVK_CONFIG_LOG_LEVEL"}) {
        values[name] = setting(name, 3);
    }
    const auto* settings = find<Settings>(given->pNext, settings_type);
    const bool enabled = settings && names.size() < given->enabledExtensionCount;
    for (std::uint32_t i = 0; enabled && i < settings->count; ++i) {
        if (const Setting& each = settings->items[i]; std::string_view(each.layer) == "MoltenVK") {
            values[each.name] = *each.values;
        }
    }
    fast_math = values["MVK_CONFIG_FAST_MATH_ENABLED"] != 0;
    if (enabled && values["MVK_CONFIG_LOG_LEVEL"] >= 3) {
        std::fputs("The stand-in for MoltenVK has started.\n", stderr);
    }
    const VkInstanceCreateInfo info{given->sType, nullptr, 0, given->pApplicationInfo};
    const VkResult result = reinterpret_cast<PFN_vkCreateInstance>(
        real(nullptr, "vkCreateInstance"))(&info, allocator, out);
    instance = *out;
    return result;
}

void lower_properties(VkPhysicalDeviceProperties& out) {
    out.vendorID = 0x106b;
    out.driverVersion = version;
    if (version < 10300) {
        out.apiVersion = VK_API_VERSION_1_2;
    }
    if (is_m1) {
        out.deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
        std::strcpy(out.deviceName, "Apple M1");
    }
    VkPhysicalDeviceLimits& limits = out.limits;
    const auto at_most = [](std::uint32_t& limit, std::uint32_t m1) {
        limit = is_m1 ? m1 : std::min(limit, m1);
    };
    const auto at_least = [](VkDeviceSize& alignment, VkDeviceSize m1) {
        alignment = is_m1 ? m1 : std::max(alignment, m1);
    };
    const std::uint32_t textures = argument_buffers ? 256 : 128;
    at_most(limits.maxPerStageDescriptorStorageBuffers, 31);
    at_most(limits.maxPerStageDescriptorUniformBuffers, 31);
    at_most(limits.maxPerStageDescriptorSamplers, 16);
    at_most(limits.maxPerStageDescriptorSampledImages, textures);
    at_most(limits.maxPerStageDescriptorStorageImages, textures);
    at_most(limits.maxPerStageResources, 31 + textures);
    at_most(limits.maxPushConstantsSize, 4096);
    at_most(limits.maxComputeSharedMemorySize, 32768);
    at_most(limits.maxComputeWorkGroupInvocations, 1024);
    for (std::size_t axis = 0; axis < 3; ++axis) {
        at_most(limits.maxComputeWorkGroupSize[axis], 1024);
        at_most(limits.maxComputeWorkGroupCount[axis], 1U << 30);
    }
    at_most(limits.maxImageDimension1D, 16384);
    at_most(limits.maxImageDimension2D, 16384);
    at_most(limits.maxImageDimensionCube, 16384);
    at_most(limits.maxImageDimension3D, 2048);
    at_most(limits.maxImageArrayLayers, 2048);
    at_most(limits.maxTexelBufferElements, 16384 * 4096);
    at_least(limits.minStorageBufferOffsetAlignment, 16);
    at_least(limits.minUniformBufferOffsetAlignment, 16);
    at_least(limits.minTexelBufferOffsetAlignment, 16);
    limits.minTexelOffset = limits.minTexelGatherOffset = -8;
    limits.maxTexelOffset = limits.maxTexelGatherOffset = 7;
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* out) {
    REAL(vkGetPhysicalDeviceProperties)(device, out);
    lower_properties(*out);
}

template <class Properties> void name_driver(Properties* out) {
    if (out) {
        std::strcpy(out->driverName, "MoltenVK");
        out->driverID = is_m1 ? VK_DRIVER_ID_MOLTENVK : out->driverID;
    }
}

template <class Properties> void size_subgroups(Properties* out) {
    if (out) {
        out->minSubgroupSize = 4;
        out->maxSubgroupSize = is_m1 ? 32 : out->maxSubgroupSize;
        out->maxComputeWorkgroupSubgroups = 256;
        out->requiredSubgroupSizeStages = 0;
    }
}

void get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* out) {
    REAL(vkGetPhysicalDeviceProperties2)(device, out);
    lower_properties(out->properties);
    name_driver(FIND(out, DriverProperties, DRIVER_PROPERTIES));
    size_subgroups(FIND(out, SubgroupSizeControlProperties, SUBGROUP_SIZE_CONTROL_PROPERTIES));
    size_subgroups(FIND(out, Vulkan13Properties, VULKAN_1_3_PROPERTIES));
    if (auto* v11 = FIND(out, Vulkan11Properties, VULKAN_1_1_PROPERTIES); v11 && is_m1) {
        v11->subgroupSize = 32;
        v11->subgroupSupportedOperations |= VK_SUBGROUP_FEATURE_CLUSTERED_BIT;
    }
    if (auto* v12 = FIND(out, Vulkan12Properties, VULKAN_1_2_PROPERTIES)) {
        name_driver(v12);
        v12->maxPerStageDescriptorUpdateAfterBindStorageBuffers =
            argument_buffers ? 1000000 : out->properties.limits.maxPerStageDescriptorStorageBuffers;
        v12->shaderDenormPreserveFloat16 = v12->shaderDenormPreserveFloat32 = VK_FALSE;
        v12->shaderDenormPreserveFloat64 = VK_FALSE;
        v12->shaderRoundingModeRTEFloat64 = v12->shaderSignedZeroInfNanPreserveFloat64 = keeps_f64;
        v12->shaderRoundingModeRTEFloat16 = v12->shaderRoundingModeRTEFloat32 = version >= 10400;
    }
    if (auto* pushed = FIND(out, PushDescriptorPropertiesKHR, PUSH_DESCRIPTOR_PROPERTIES_KHR);
        pushed && is_m1) {
        pushed->maxPushDescriptors = out->properties.limits.maxPerStageResources;
    }
    if (auto* host =
            FIND(out, ExternalMemoryHostPropertiesEXT, EXTERNAL_MEMORY_HOST_PROPERTIES_EXT)) {
        host->minImportedHostPointerAlignment = 16384;
    }
}

/// The features in `chain` that a kernel could use, and that MoltenVK lacks.
std::vector<VkBool32*> lacked(const void* chain) {
    std::vector<VkBool32*> all;
    if (auto* core = FIND(chain, Features2, FEATURES_2); core && !keeps_f64) {
        all.push_back(&core->features.shaderFloat64);
    }
    if (auto* v12 = FIND(chain, Vulkan12Features, VULKAN_1_2_FEATURES)) {
        all.insert(all.end(), {&v12->shaderBufferInt64Atomics, &v12->shaderSharedInt64Atomics,
                               &v12->vulkanMemoryModelAvailabilityVisibilityChains});
    }
    if (auto* robust = FIND(chain, Robustness2FeaturesEXT, ROBUSTNESS_2_FEATURES_EXT)) {
        all.insert(all.end(), {&robust->robustBufferAccess2, &robust->nullDescriptor});
    }
    if (auto* of = FIND(chain, ShaderAtomicFloatFeaturesEXT, SHADER_ATOMIC_FLOAT_FEATURES_EXT)) {
        all.insert(all.end(), {&of->shaderBufferFloat64Atomics, &of->shaderBufferFloat64AtomicAdd,
                               &of->shaderSharedFloat64Atomics, &of->shaderSharedFloat64AtomicAdd,
                               &of->shaderImageFloat32Atomics, &of->shaderImageFloat32AtomicAdd});
    }
    return all;
}

void get_features2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* out) {
    REAL(vkGetPhysicalDeviceFeatures2)(device, out);
    for (VkBool32* feature : lacked(out)) {
        *feature = VK_FALSE;
    }
}

constexpr std::string_view subset_extension = "VK_KHR_portability_subset";

/// Those of MoltenVK's that bear on kernels, if Mesa has them too.
std::vector<std::string_view> extensions_of(VkPhysicalDevice device) {
    std::vector<VkExtensionProperties> own(512);
    std::uint32_t count = own.size();
    REAL(vkEnumerateDeviceExtensionProperties)(device, nullptr, &count, own.data());
    std::vector<std::string_view> names{subset_extension};
    for (const std::string_view name :
         {"VK_EXT_external_memory_host", "VK_EXT_robustness2", "VK_EXT_shader_atomic_float",
          "VK_EXT_subgroup_size_control", "VK_KHR_format_feature_flags2", "VK_KHR_push_descriptor",
          "VK_KHR_shader_maximal_reconvergence", "VK_KHR_shader_non_semantic_info",
          "VK_KHR_shader_subgroup_uniform_control_flow"}) {
        if (std::any_of(own.begin(), own.end(),
                        [&](const auto& each) { return each.extensionName == name; })) {
            names.push_back(name);
        }
    }
    return names;
}

VkResult list_extensions(VkPhysicalDevice device, const char*, std::uint32_t* count,
                         VkExtensionProperties* out) {
    return list(extensions_of(device), count, out);
}

VkResult create_device(VkPhysicalDevice device, const VkDeviceCreateInfo* given,
                       const VkAllocationCallbacks* allocator, VkDevice* out) {
    const auto names =
        without(subset_extension, given->ppEnabledExtensionNames, given->enabledExtensionCount);
    if (names.size() == given->enabledExtensionCount) {
        return refuse("a device without VK_KHR_portability_subset");
    }
    if (fast_math) {
        return refuse("a device with fast math");
    }
    const auto offered = extensions_of(device);
    for (const char* name : names) {
        if (std::count(offered.begin(), offered.end(), name) == 0) {
            return refuse(name);
        }
    }
    for (const VkBool32* feature : lacked(given->pNext)) {
        if (*feature) {
            return refuse("a feature that it lacks");
        }
    }
    VkDeviceCreateInfo info = *given;
    info.enabledExtensionCount = names.size();
    info.ppEnabledExtensionNames = names.data();
    return REAL(vkCreateDevice)(device, &info, allocator, out);
}

// Metal's private, shared and memoryless storage. Mesa's one type is behind all three.
constexpr std::uint32_t private_type = 1, shared_type = 2;

void get_memory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* out) {
    REAL(vkGetPhysicalDeviceMemoryProperties)(device, out);
    constexpr VkFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    out->memoryTypeCount = 3;
    out->memoryTypes[0] = {local};
    out->memoryTypes[1] = {local | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                           VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                           VK_MEMORY_PROPERTY_HOST_CACHED_BIT};
    out->memoryTypes[2] = {local | VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT};
}

void get_buffer_needs(VkDevice device, VkBuffer buffer, VkMemoryRequirements* out) {
    REAL(vkGetBufferMemoryRequirements)(device, buffer, out);
    out->memoryTypeBits = private_type | shared_type;
}

void get_image_needs(VkDevice device, VkImage image, VkMemoryRequirements* out) {
    REAL(vkGetImageMemoryRequirements)(device, image, out);
    out->memoryTypeBits = private_type | shared_type;
}

VkResult get_pointer_needs(VkDevice, VkExternalMemoryHandleTypeFlagBits, const void*,
                           VkMemoryHostPointerPropertiesEXT* out) {
    out->memoryTypeBits = shared_type;
    return VK_SUCCESS;
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* given,
                  const VkAllocationCallbacks* allocator, VkDeviceMemory* out) {
    VkMemoryAllocateInfo info = *given;
    info.memoryTypeIndex = 0;
    return REAL(vkAllocateMemory)(device, &info, allocator, out);
}

VkResult create_set_layout(VkDevice device, const VkDescriptorSetLayoutCreateInfo* info,
                           const VkAllocationCallbacks* allocator, VkDescriptorSetLayout* out) {
    SetLayout layout;
    layout.pushed = info->flags & VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR;
    for (std::uint32_t i = 0; i < info->bindingCount; ++i) {
        const VkDescriptorType type = info->pBindings[i].descriptorType;
        layout.buffers +=
            type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER || type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
    }
    const VkResult result = REAL(vkCreateDescriptorSetLayout)(device, info, allocator, out);
    const std::lock_guard lock(mutex);
    set_layouts[*out] = layout;
    return result;
}

VkResult create_layout(VkDevice device, const VkPipelineLayoutCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkPipelineLayout* out) {
    const std::lock_guard lock(mutex);
    const auto [buffers, pushed] = set_layouts.at(info->pSetLayouts[0]);
    const bool direct = pushed || !argument_buffers;
    const bool keeps_eight = argument_buffers && (!direct || version < 10401);
    // The buffers' sizes go in slot 29.
    if (8 * keeps_eight + info->pushConstantRangeCount + (direct ? buffers : 0) > 29) {
        return refuse("more buffers than Metal has slots for");
    }
    return REAL(vkCreatePipelineLayout)(device, info, allocator, out);
}

/// What SPIRV-Cross or Metal's compiler would stop at, or null.
const char* fault_in(const std::uint32_t* word, const std::uint32_t* end) {
    enum : std::uint32_t {
        name = 5,
        type_int = 21,
        type_float = 22,
        type_vector = 23,
        access_chain = 65,
        first_subgroup_op = 333,
        first_unscanned = 353,
        last_unscanned = 364,
        last_subgroup_op = 366,
        inclusive_scan = 1,
        exclusive_scan = 2,
    };
    std::set<std::uint32_t> wide;
    for (word += 5; word < end; word += *word >> 16) {
        const std::uint32_t op = *word & 0xffff;
        if (op == name) {
            return "a name, which may be one of Metal's";
        }
        if (op == access_chain && *word >> 16 == 4) {
            return "an access chain with no index";
        }
        if (op == type_float && word[2] == 64 && !keeps_f64) {
            return "a 64-bit float";
        }
        if ((op == type_int && word[2] == 64) || (op == type_vector && wide.count(word[2]))) {
            wide.insert(word[1]);
        }
        if (op >= first_subgroup_op && op <= last_subgroup_op && wide.count(word[1])) {
            return "a subgroup operation on 64 bits";
        }
        if (op >= first_unscanned && op <= last_unscanned &&
            (word[4] == inclusive_scan || word[4] == exclusive_scan)) {
            return "a scan that is no sum or product";
        }
    }
    return nullptr;
}

VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo* given,
                       const VkAllocationCallbacks* allocator, VkShaderModule* out) {
    if (const char* fault = fault_in(given->pCode, given->pCode + given->codeSize / 4)) {
        return refuse(fault);
    }
    const VkShaderModuleCreateInfo info = is_m1 ? empty_kernel() : *given;
    return REAL(vkCreateShaderModule)(device, &info, allocator, out);
}

VkResult create_pipelines(VkDevice device, VkPipelineCache cache, std::uint32_t,
                          const VkComputePipelineCreateInfo* given,
                          const VkAllocationCallbacks* allocator, VkPipeline* out) {
    if (find<VkBaseOutStructure>(
            given->stage.pNext,
            VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO)) {
        return refuse("a required size of subgroup");
    }
    VkComputePipelineCreateInfo info = *given;
    info.stage.pName = is_m1 ? "main" : info.stage.pName;
    return REAL(vkCreateComputePipelines)(device, cache, 1, &info, allocator, out);
}

void write_timestamp(VkCommandBuffer commands, VkPipelineStageFlagBits stage, VkQueryPool pool,
                     std::uint32_t index) {
    const std::lock_guard lock(mutex);
    timed.emplace(commands, false);
    REAL(vkCmdWriteTimestamp)(commands, stage, pool, index);
}

void dispatch(VkCommandBuffer commands, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
    const std::lock_guard lock(mutex);
    if (const auto found = timed.find(commands); found != timed.end()) {
        found->second = true;
    }
    if (!is_m1) {
        REAL(vkCmdDispatch)(commands, x, y, z);
    }
}

VkResult end(VkCommandBuffer commands) {
    const std::lock_guard lock(mutex);
    if (const auto found = timed.extract(commands); found && found.mapped()) {
        return refuse("a timestamp that Metal may put off until after the next launch");
    }
    return REAL(vkEndCommandBuffer)(commands);
}

void do_nothing() {}

PFN_vkVoidFunction instance_function(VkInstance of, const char* name);
PFN_vkVoidFunction device_function(VkDevice device, const char* name);

PFN_vkVoidFunction replaced(std::string_view name, PFN_vkVoidFunction own) {
    static const Functions ours{
        {"vkGetInstanceProcAddr", any(instance_function)},
        {"vkGetDeviceProcAddr", any(device_function)},
        {"vkEnumerateInstanceExtensionProperties", any(list_instance_extensions)},
        {"vkCreateInstance", any(create_instance)},
        {"vkGetPhysicalDeviceProperties", any(get_properties)},
        {"vkGetPhysicalDeviceProperties2", any(get_properties2)},
        {"vkGetPhysicalDeviceFeatures2", any(get_features2)},
        {"vkGetPhysicalDeviceMemoryProperties", any(get_memory)},
        {"vkEnumerateDeviceExtensionProperties", any(list_extensions)},
        {"vkCreateDevice", any(create_device)},
        {"vkGetBufferMemoryRequirements", any(get_buffer_needs)},
        {"vkGetImageMemoryRequirements", any(get_image_needs)},
        {"vkGetMemoryHostPointerPropertiesEXT", any(get_pointer_needs)},
        {"vkAllocateMemory", any(allocate)},
        {"vkCreateDescriptorSetLayout", any(create_set_layout)},
        {"vkCreatePipelineLayout", any(create_layout)},
        {"vkCreateShaderModule", any(create_module)},
        {"vkCreateComputePipelines", any(create_pipelines)},
        {"vkCmdWriteTimestamp", any(write_timestamp)},
        {"vkCmdDispatch", any(dispatch)},
        {"vkEndCommandBuffer", any(end)}};
    // These could go past Mesa's own limits.
    if (is_m1 && (name == "vkCmdPushDescriptorSetKHR" || name == "vkCmdBindDescriptorSets" ||
                  name == "vkCmdPushConstants" || name == "vkCmdDispatchIndirect")) {
        return do_nothing;
    }
    const auto found = ours.find(name);
    return own && found != ours.end() ? found->second : own;
}

PFN_vkVoidFunction instance_function(VkInstance of, const char* name) {
    return replaced(name, real(of, name));
}

PFN_vkVoidFunction device_function(VkDevice device, const char* name) {
    return replaced(name, REAL(vkGetDeviceProcAddr)(device, name));
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
VkResult vk_icdNegotiateLoaderICDInterfaceVersion(std::uint32_t* agreed) {
    return reinterpret_cast<VkResult (*)(std::uint32_t*)>(from_mesa(__func__))(agreed);
}
PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance of, const char* name) {
    return instance_function(of, name);
}
PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance of, const char* name) {
    return instance_function(of, name);
}
PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice device, const char* name) {
    return device_function(device, name);
}
VkResult vkEnumerateInstanceVersion(std::uint32_t* out) {
    return REAL(vkEnumerateInstanceVersion)(out);
}
VkResult vkEnumerateInstanceExtensionProperties(const char* layer, std::uint32_t* count,
                                                VkExtensionProperties* out) {
    return list_instance_extensions(layer, count, out);
}
VkResult vkCreateInstance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                          VkInstance* out) {
    return create_instance(info, allocator, out);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
