#include "backends/vulkan/texture.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string_view>

namespace kernlet::backend::vulkan {
namespace {

VkFormat format_of(const TextureFormat& format) {
    static constexpr std::pair<std::string_view, VkFormat> formats[] = {
        {"r8unorm", VK_FORMAT_R8_UNORM},
        {"r8snorm", VK_FORMAT_R8_SNORM},
        {"r8uint", VK_FORMAT_R8_UINT},
        {"r8sint", VK_FORMAT_R8_SINT},
        {"rg8unorm", VK_FORMAT_R8G8_UNORM},
        {"rg8snorm", VK_FORMAT_R8G8_SNORM},
        {"rg8uint", VK_FORMAT_R8G8_UINT},
        {"rg8sint", VK_FORMAT_R8G8_SINT},
        {"rgba8unorm", VK_FORMAT_R8G8B8A8_UNORM},
        {"rgba8snorm", VK_FORMAT_R8G8B8A8_SNORM},
        {"rgba8uint", VK_FORMAT_R8G8B8A8_UINT},
        {"rgba8sint", VK_FORMAT_R8G8B8A8_SINT},
        {"r16unorm", VK_FORMAT_R16_UNORM},
        {"r16snorm", VK_FORMAT_R16_SNORM},
        {"r16uint", VK_FORMAT_R16_UINT},
        {"r16sint", VK_FORMAT_R16_SINT},
        {"r16float", VK_FORMAT_R16_SFLOAT},
        {"rg16unorm", VK_FORMAT_R16G16_UNORM},
        {"rg16snorm", VK_FORMAT_R16G16_SNORM},
        {"rg16uint", VK_FORMAT_R16G16_UINT},
        {"rg16sint", VK_FORMAT_R16G16_SINT},
        {"rg16float", VK_FORMAT_R16G16_SFLOAT},
        {"rgba16unorm", VK_FORMAT_R16G16B16A16_UNORM},
        {"rgba16snorm", VK_FORMAT_R16G16B16A16_SNORM},
        {"rgba16uint", VK_FORMAT_R16G16B16A16_UINT},
        {"rgba16sint", VK_FORMAT_R16G16B16A16_SINT},
        {"rgba16float", VK_FORMAT_R16G16B16A16_SFLOAT},
        {"r32uint", VK_FORMAT_R32_UINT},
        {"r32sint", VK_FORMAT_R32_SINT},
        {"r32float", VK_FORMAT_R32_SFLOAT},
        {"rg32uint", VK_FORMAT_R32G32_UINT},
        {"rg32sint", VK_FORMAT_R32G32_SINT},
        {"rg32float", VK_FORMAT_R32G32_SFLOAT},
        {"rgba32uint", VK_FORMAT_R32G32B32A32_UINT},
        {"rgba32sint", VK_FORMAT_R32G32B32A32_SINT},
        {"rgba32float", VK_FORMAT_R32G32B32A32_SFLOAT},
        {"rgba8unorm-srgb", VK_FORMAT_R8G8B8A8_SRGB},
        {"bgra8unorm", VK_FORMAT_B8G8R8A8_UNORM},
        {"bgra8unorm-srgb", VK_FORMAT_B8G8R8A8_SRGB},
    };
    for (const auto& [name, value] : formats) {
        if (name == format.name) {
            return value;
        }
    }
    return VK_FORMAT_UNDEFINED;
}

VkImageType image_type(TextureDimension dimension) {
    switch (dimension) {
    case TextureDimension::d1: return VK_IMAGE_TYPE_1D;
    case TextureDimension::d3: return VK_IMAGE_TYPE_3D;
    default: return VK_IMAGE_TYPE_2D;
    }
}

VkImageViewType view_type(TextureDimension dimension, bool cube) {
    switch (dimension) {
    case TextureDimension::d1: return VK_IMAGE_VIEW_TYPE_1D;
    case TextureDimension::d2: return VK_IMAGE_VIEW_TYPE_2D;
    case TextureDimension::d3: return VK_IMAGE_VIEW_TYPE_3D;
    default: return cube ? VK_IMAGE_VIEW_TYPE_CUBE : VK_IMAGE_VIEW_TYPE_2D_ARRAY;
    }
}

/// A format can have lower limits than the device.
bool supports(const LogicalDevice& device, const VkImageCreateInfo& info) {
    VkImageFormatProperties most{};
    return device.vk.GetPhysicalDeviceImageFormatProperties(device.physical.handle, info.format,
                                                            info.imageType, info.tiling, info.usage,
                                                            info.flags, &most) == VK_SUCCESS &&
           info.extent.width <= most.maxExtent.width &&
           info.extent.height <= most.maxExtent.height &&
           info.extent.depth <= most.maxExtent.depth && info.mipLevels <= most.maxMipLevels &&
           info.arrayLayers <= most.maxArrayLayers;
}

} // namespace

Image::Image(const LogicalDevice& device, const TextureLayout& shape)
    : device_(device), format_(format_of(*shape.format)) {
    const GladVulkanContext& vk = device.vk;
    layout = shape;
    VkFormatProperties properties{};
    vk.GetPhysicalDeviceFormatProperties(device.physical.handle, format_, &properties);
    storable = properties.optimalTilingFeatures & VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT;
    filterable =
        properties.optimalTilingFeatures & VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT;

    VkImageCreateInfo info{.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                           .imageType = image_type(layout.dimension),
                           .format = format_,
                           .extent = extent(0),
                           .mipLevels = layout.levels,
                           .arrayLayers = layers(),
                           .samples = VK_SAMPLE_COUNT_1_BIT,
                           .tiling = VK_IMAGE_TILING_OPTIMAL,
                           .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                                    VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    if (storable) {
        info.usage |= VK_IMAGE_USAGE_STORAGE_BIT;
    }
    if (layout.dimension == TextureDimension::cube) {
        info.flags = VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT;
    }
    if (!supports(device, info)) {
        throw ArgumentError(fmt::format("This Vulkan driver has no {} texture of size {}. Use "
                                        "another format or a smaller size.",
                                        layout.format->name, fmt::join(layout.size, " x ")));
    }
    image_ = device.make(vk.CreateImage, vk.DestroyImage, info, "create a texture");
    VkMemoryRequirements needs{};
    vk.GetImageMemoryRequirements(device.handle, handle(), &needs);
    allocation_ = std::make_unique<Allocation>(device, needs, Placement::image);
    check(vk.BindImageMemory(device.handle, handle(), allocation_->handle, 0), "bind memory");
}

VkImageView Image::view(bool storage, bool cube) {
    const auto create = [&] {
        return device_.make(device_.vk.CreateImageView, device_.vk.DestroyImageView,
                            {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                             .image = handle(),
                             .viewType = view_type(layout.dimension, cube),
                             .format = format_,
                             .subresourceRange = subresources(0, storage ? 1 : layout.levels)},
                            "create a view of a texture");
    };
    return views_[2 * storage + cube].get(create).get();
}

VkImageSubresourceRange Image::subresources(std::uint32_t first_level, std::uint32_t levels) const {
    return {VK_IMAGE_ASPECT_COLOR_BIT, first_level, levels, 0, layers()};
}

VkBufferImageCopy Image::region(std::uint32_t level, std::uint64_t buffer_offset) const {
    return {.bufferOffset = buffer_offset,
            .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, level, 0, layers()},
            .imageExtent = extent(level)};
}

VkExtent3D Image::extent(std::uint32_t level) const {
    const Extent size = layout.level_size(level);
    return {static_cast<std::uint32_t>(size[0]), static_cast<std::uint32_t>(size[1]),
            static_cast<std::uint32_t>(size[2] / layers())};
}

std::uint32_t Image::layers() const {
    return layout.dimension == TextureDimension::d3 ? 1 : layout.size[2];
}

VkSampler Samplers::get(const Sampler& sampler) {
    const auto address = static_cast<std::size_t>(sampler.address);
    const bool linear = sampler.filter == Filter::linear;
    const auto create = [&] {
        const VkSamplerAddressMode mode =
            std::array{VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE, VK_SAMPLER_ADDRESS_MODE_REPEAT,
                       VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT}[address];
        const VkFilter filter = linear ? VK_FILTER_LINEAR : VK_FILTER_NEAREST;
        return device_.make(
            device_.vk.CreateSampler, device_.vk.DestroySampler,
            {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
             .magFilter = filter,
             .minFilter = filter,
             .mipmapMode = linear ? VK_SAMPLER_MIPMAP_MODE_LINEAR : VK_SAMPLER_MIPMAP_MODE_NEAREST,
             .addressModeU = mode,
             .addressModeV = mode,
             .addressModeW = mode,
             .maxLod = VK_LOD_CLAMP_NONE},
            "create a sampler");
    };
    return samplers_[linear][address].get(create).get();
}

} // namespace kernlet::backend::vulkan
