#pragma once

#include "backends/vulkan/memory.hpp"

#include <map>
#include <mutex>
#include <tuple>

namespace kernlet::backend::vulkan {

/// A texture. Once filled, it stays in the general layout.
class Image : public Texture {
  public:
    Image(const LogicalDevice& device, const TextureLayout& shape);

    VkImage handle() const { return image_.get(); }
    /// A cube can also be seen as six layers.
    VkImageView view(const TextureView& part, bool cube);
    VkImageSubresourceRange subresources(const TextureView& part) const;
    VkBufferImageCopy region(const TextureCopy& copy) const;

  private:
    const LogicalDevice& device_;
    VkFormat format_;
    std::unique_ptr<Allocation> allocation_;
    Owned<VkImage> image_;
    std::mutex mutex_;
    std::map<std::tuple<int, int, int, bool>, Owned<VkImageView>> views_;
};

/// Of an argument for a texel buffer. Throws ArgumentError if the driver lacks its format.
Owned<VkBufferView> view_texels(const LogicalDevice& device, const Bound& argument, bool storage);

/// A device's samplers: one for each filter and choice of address modes.
class Samplers {
  public:
    explicit Samplers(const LogicalDevice& device) : device_(device) {}

    VkSampler get(const Sampler& sampler);

  private:
    const LogicalDevice& device_;
    std::mutex mutex_;
    std::map<std::pair<Filter, std::uint32_t>, Owned<VkSampler>> samplers_;
};

} // namespace kernlet::backend::vulkan
