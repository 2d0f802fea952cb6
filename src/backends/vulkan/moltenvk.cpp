#include "backends/vulkan/moltenvk.hpp"

#include "platform/process.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::backend::vulkan::moltenvk {
namespace {

/// 1.2.7, the first that takes settings. Its versions have two decimal digits a part.
constexpr std::uint32_t oldest_version = 10207;

/// Metal has 31, and MoltenVK passes the buffers' sizes in the last but one.
constexpr std::size_t buffer_slots = 29;
/// Up to 1.4.0 it keeps these for argument buffers, even where a kernel has none.
constexpr std::size_t set_slots = 8;

} // namespace

bool takes_settings(const GladVulkanContext& vk) {
    // Not without a driver on Metal: an old loader lists the extension if any layer has it, and
    // then refuses it.
    const auto offered =
        enumerate<VkExtensionProperties>(vk.EnumerateInstanceExtensionProperties, nullptr);
    return has_extension(offered, "VK_EXT_metal_surface") &&
           has_extension(offered, VK_EXT_LAYER_SETTINGS_EXTENSION_NAME);
}

std::vector<VkLayerSettingEXT> settings() {
    static constexpr std::int32_t never = 0, errors_only = 1;
    // No execution mode would do: by default, 1.2.3 to 1.3.0 use fast math whatever a shader asks.
    std::vector<VkLayerSettingEXT> all{
        {name, "MVK_CONFIG_FAST_MATH_ENABLED", VK_LAYER_SETTING_TYPE_INT32_EXT, 1, &never}};
    // It would print pages about itself. A setting outranks the user's variable.
    if (const char* level = "MVK_CONFIG_LOG_LEVEL"; platform::variable(level).empty()) {
        all.push_back({name, level, VK_LAYER_SETTING_TYPE_INT32_EXT, 1, &errors_only});
    }
    return all;
}

std::string obstacle(const GladVulkanContext& vk, const PhysicalDevice& device) {
    if (const std::uint32_t version = device.properties.driverVersion; version < oldest_version) {
        return fmt::format("kernlet cannot turn off fast math in MoltenVK {}.{}.{}. Install 1.2.7 "
                           "or later (brew install molten-vk).",
                           version / 10000, version / 100 % 100, version % 100);
    }
    if (!takes_settings(vk)) {
        return "kernlet cannot turn off MoltenVK's fast math, since the Vulkan loader lacks "
               "VK_EXT_layer_settings. Install 1.3.272 or later (brew install vulkan-loader).";
    }
    return {};
}

bool can_push(const Variant& variant, const Capabilities& has) {
    const auto count = [&](VkDescriptorType type) -> std::size_t {
        return std::ranges::count(variant.descriptors, type, &Descriptor::type);
    };
    const std::size_t buffers = count(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER) +
                                count(VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER) +
                                std::size_t{variant.push_constants.has_value()};
    // Only this limit shows whether sets go in Metal's argument buffers, which have room for all.
    if (has.properties12.maxPerStageDescriptorUpdateAfterBindStorageBuffers >
        has.limits().maxPerStageDescriptorStorageBuffers) {
        // A storage texture may come with a buffer, for its atomic operations.
        const std::size_t textures = count(VK_DESCRIPTOR_TYPE_STORAGE_IMAGE) +
                                     count(VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER);
        return set_slots + buffers + textures <= buffer_slots;
    }
    if (buffers > buffer_slots) {
        throw CompileError(fmt::format(
            "The kernel needs {} buffers, uniforms and blocks of push constants, but MoltenVK "
            "allows {} without Metal's argument buffers. Set "
            "MVK_CONFIG_USE_METAL_ARGUMENT_BUFFERS=1, or bind fewer.",
            buffers, buffer_slots));
    }
    return true;
}

} // namespace kernlet::backend::vulkan::moltenvk
