#include "backends/vulkan/texture.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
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
        {"rgb10a2unorm", VK_FORMAT_A2B10G10R10_UNORM_PACK32},
        {"rg11b10ufloat", VK_FORMAT_B10G11R11_UFLOAT_PACK32},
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

/// The third count is a depth only in 3D. Elsewhere it counts layers.
std::pair<VkExtent3D, std::uint32_t> split_layers(const Extent& size, TextureDimension dimension) {
    const auto [width, height, third] = size;
    const bool is_volume = dimension == TextureDimension::d3;
    return {{std::uint32_t(width), std::uint32_t(height), std::uint32_t(is_volume ? third : 1)},
            std::uint32_t(is_volume ? 1 : third)};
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

    const auto [extent, layers] = split_layers(layout.size, layout.dimension);
    VkImageCreateInfo info{.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                           .imageType = image_type(layout.dimension),
                           .format = format_,
                           .extent = extent,
                           .mipLevels = layout.levels,
                           .arrayLayers = layers,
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

VkImageView Image::view(const TextureView& part, bool cube) {
    const std::lock_guard lock(mutex_);
    Owned<VkImageView>& view = views_[{part.level, part.levels, part.layer, cube}];
    if (!view) {
        view = device_.make(device_.vk.CreateImageView, device_.vk.DestroyImageView,
                            {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                             .image = handle(),
                             .viewType = view_type(layout.of(part).dimension, cube),
                             .format = format_,
                             .subresourceRange = subresources(part)},
                            "create a view of a texture");
    }
    return view.get();
}

VkImageSubresourceRange Image::subresources(const TextureView& part) const {
    return {VK_IMAGE_ASPECT_COLOR_BIT, part.level, part.levels,
            part.has_one_layer() ? part.layer : 0U,
            split_layers(layout.of(part).size, layout.dimension).second};
}

VkBufferImageCopy Image::region(const TextureCopy& copy) const {
    const auto [x, y, z] = copy.origin;
    const auto [extent, layers] = split_layers(copy.size, layout.dimension);
    const std::uint32_t layer = layout.dimension == TextureDimension::d3 ? 0 : z;
    return {.bufferOffset = copy.bytes.offset,
            .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, copy.level, layer, layers},
            .imageOffset = {std::int32_t(x), std::int32_t(y), std::int32_t(z - layer)},
            .imageExtent = extent};
}

Owned<VkBufferView> view_texels(const LogicalDevice& device, const Bound& argument, bool storage) {
    const TextureFormat& format = *argument.format;
    const Range& range = argument.range;
    VkFormatProperties properties{};
    device.vk.GetPhysicalDeviceFormatProperties(device.physical.handle, format_of(format),
                                                &properties);
    if (!(properties.bufferFeatures & (storage ? VK_FORMAT_FEATURE_STORAGE_TEXEL_BUFFER_BIT
                                               : VK_FORMAT_FEATURE_UNIFORM_TEXEL_BUFFER_BIT))) {
        throw ArgumentError(fmt::format("This Vulkan driver has no {}texel buffer of {}.\nUse "
                                        "another format, or the device \"cuda\" or \"cpu\".",
                                        storage ? "storage " : "", format.name));
    }
    if (const std::uint64_t most = device.has.limits().maxTexelBufferElements;
        range.size / format.texel_size() > most) {
        throw ArgumentError(fmt::format("This Vulkan driver allows {} texels in a texel buffer "
                                        "(maxTexelBufferElements).\nLaunch on slices of it.",
                                        most));
    }
    return device.make(device.vk.CreateBufferView, device.vk.DestroyBufferView,
                       {.sType = VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
                        .buffer = buffer_of(range),
                        .format = format_of(format),
                        .offset = range.offset,
                        .range = range.size},
                       "create a texel buffer");
}

VkSampler Samplers::get(const Sampler& sampler) {
    const std::lock_guard lock(mutex_);
    Owned<VkSampler>& made = samplers_[{sampler.filter, sampler.address.bits()}];
    if (made) {
        return made.get();
    }
    const auto mode = [](Address address) {
        return std::array{VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE, VK_SAMPLER_ADDRESS_MODE_REPEAT,
                          VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT,
                          VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER}[std::size_t(address)];
    };
    const bool linear = sampler.filter == Filter::linear;
    const VkFilter filter = linear ? VK_FILTER_LINEAR : VK_FILTER_NEAREST;
    made = device_.make(
        device_.vk.CreateSampler, device_.vk.DestroySampler,
        {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
         .magFilter = filter,
         .minFilter = filter,
         .mipmapMode = linear ? VK_SAMPLER_MIPMAP_MODE_LINEAR : VK_SAMPLER_MIPMAP_MODE_NEAREST,
         .addressModeU = mode(sampler.address.x),
         .addressModeV = mode(sampler.address.y),
         .addressModeW = mode(sampler.address.z),
         .maxLod = VK_LOD_CLAMP_NONE,
         .borderColor = VK_BORDER_COLOR_FLOAT_TRANSPARENT_BLACK},
        "create a sampler");
    return made.get();
}

} // namespace kernlet::backend::vulkan
