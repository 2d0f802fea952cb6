#pragma once

#include "backends/vulkan/pipeline.hpp"

#include <span>
#include <string>

/// What MoltenVK, which runs Vulkan on Metal, needs beyond what it reports.
namespace kernlet::backend::vulkan::moltenvk {

/// The name of the driver, and of the layer that its settings are addressed to.
inline constexpr const char* name = "MoltenVK";

/// Whether an instance should be given `settings`.
bool takes_settings(const GladVulkanContext& vk);
/// They turn off fast math, which assumes that no number is NaN or infinite, and reorders sums.
std::vector<VkLayerSettingEXT> settings();
/// Why a device of MoltenVK's would keep fast math on, and what to do. Empty if it would not.
std::string obstacle(const GladVulkanContext& vk, const PhysicalDevice& device);

/// Whether these fit Metal's table of buffers, where pushed descriptors go. If not they need a set
/// from a pool. Throws CompileError if that would not hold them either.
bool can_push(const Variant& variant, const Capabilities& has);

} // namespace kernlet::backend::vulkan::moltenvk
