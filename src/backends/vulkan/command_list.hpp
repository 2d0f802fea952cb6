#pragma once

#include "backends/vulkan/device.hpp"

#include <span>
#include <vector>

namespace kernlet::backend::vulkan {

/// Where a command runs, and how it touches memory there.
struct Access {
    VkPipelineStageFlags stages = 0;
    VkAccessFlags reads = 0;
    VkAccessFlags writes = 0;
};

/// Bytes, or a texture, that a command uses.
struct Touch {
    Touch(const Range& range, bool written);
    Touch(const Texture& texture, bool written) : space(&texture), end(1), written(written) {}

    bool conflicts_with(const Touch& other) const {
        return (written || other.written) && space == other.space && begin < other.end &&
               other.begin < end;
    }

    /// Null for the host's addresses: two imports may cover the same bytes.
    const void* space;
    std::uint64_t begin = 0;
    std::uint64_t end;
    bool written;
};

/// A sequence of command buffers, in which each command sees what those before it wrote.
class CommandList {
  public:
    CommandList(const LogicalDevice& device, VkCommandBufferUsageFlags usage);

    /// Orders the command that is recorded next after all earlier ones.
    VkCommandBuffer prepare(const Access& next);
    /// Likewise, for one that uses only `touches`. It may run beside commands that it cannot
    /// affect.
    VkCommandBuffer prepare(const Access& next, std::span<const Touch> touches);
    /// For a command that touches no memory, but that later ones must not share a barrier across.
    VkCommandBuffer prepare_marker();
    /// Adds command buffers that another list finished.
    void append(std::span<const VkCommandBuffer> finished);
    /// All that there is to submit. The host can read what it writes.
    std::span<const VkCommandBuffer> finish();
    /// Finishes, and makes later commands part of another submit.
    void cut();
    /// The buffers up to the first cut that has not been passed, or none. `pass_cut` moves on.
    std::span<const VkCommandBuffer> next_submit() const;
    bool at_last_submit() const { return passed_ + 1 >= cuts_.size(); }
    void pass_cut() { ++passed_; }
    /// Empties the list, once the device has finished with it.
    void reset();
    /// Says that nothing will be running when the list starts, which saves its first barrier.
    void assume_idle() { last_ = {}; }

  private:
    VkCommandBuffer current() { return open_ ? open_ : begin(); }
    VkCommandBuffer begin();

    const LogicalDevice& device_;
    VkCommandBufferUsageFlags usage_;
    Owned<VkCommandPool> pool_;
    std::vector<VkCommandBuffer> allocated_;
    std::size_t used_ = 0;
    VkCommandBuffer open_ = nullptr;
    std::vector<VkCommandBuffer> finished_;
    /// Positions in `finished_`.
    std::vector<std::size_t> cuts_;
    std::size_t passed_ = 0;
    Access last_;
    /// All that was used since the last barrier, or empty if that is not known.
    std::vector<Touch> touched_;
};

} // namespace kernlet::backend::vulkan
