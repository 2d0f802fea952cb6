#pragma once

#include "backends/vulkan/lazy.hpp"
#include "backends/vulkan/memory.hpp"

#include <array>

namespace kernlet::backend::vulkan {

/// A texture. Once filled, it stays in the general layout.
class Image : public Texture {
  public:
    Image(const LogicalDevice& device, const TextureLayout& shape);

    VkImage handle() const { return image_.get(); }
    /// Every level for sampling, or the first for storage. A cube can also be seen as six layers.
    VkImageView view(bool storage, bool cube);
    VkImageSubresourceRange subresources(std::uint32_t first_level, std::uint32_t levels) const;
    VkBufferImageCopy region(std::uint32_t level, std::uint64_t buffer_offset) const;

  private:
    VkExtent3D extent(std::uint32_t level) const;
    std::uint32_t layers() const;

    const LogicalDevice& device_;
    VkFormat format_;
    std::unique_ptr<Allocation> allocation_;
    Owned<VkImage> image_;
    std::array<Lazy<Owned<VkImageView>>, 4> views_;
};

/// A device's samplers: one for each filter and address mode.
class Samplers {
  public:
    explicit Samplers(const LogicalDevice& device) : device_(device) {}

    VkSampler get(const Sampler& sampler);

  private:
    const LogicalDevice& device_;
    std::array<std::array<Lazy<Owned<VkSampler>>, 3>, 2> samplers_;
};

} // namespace kernlet::backend::vulkan
