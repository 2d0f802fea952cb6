#pragma once

#include "backends/vulkan/memory.hpp"
#include "backends/vulkan/pipeline.hpp"

namespace kernlet::backend::vulkan {

/// The kernel that runs before each indirect launch. It fills the launch block, and folds a grid
/// that is past the driver's limits into one that is within them.
class IndirectPlanner {
  public:
    explicit IndirectPlanner(const LogicalDevice& device) : device_(device) {}

    /// Its bindings are the counts, the launch block and `overflow()`.
    const Variant& kernel() { return parts().pipeline->variant(Form::plain); }
    VkDescriptorBufferInfo overflow() { return {parts().overflow->buffer(), 0, 4}; }
    /// Throws DeviceError if a finished launch had too many groups even to fold.
    void check_finished() const;

  private:
    struct Parts {
        std::unique_ptr<ComputePipeline> pipeline;
        std::unique_ptr<BufferMemory> overflow;
    };
    const Parts& parts();

    const LogicalDevice& device_;
    Lazy<Parts> parts_;
};

} // namespace kernlet::backend::vulkan
