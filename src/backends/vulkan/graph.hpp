#pragma once

#include "backends/vulkan/recorder.hpp"

#include <variant>

namespace kernlet::backend::vulkan {

/// Commands recorded once, into a command buffer that can be queued many times over.
class RecordedGraph : public Graph {
  public:
    RecordedGraph(Context& context, std::span<const Command> commands)
        : recorder_(context, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT) {
        for (const Command& command : commands) {
            std::visit([&](const auto& which) { recorder_.record(which); }, command);
        }
        buffers_ = recorder_.commands().finish();
    }

    std::span<const VkCommandBuffer> buffers() const { return buffers_; }

  private:
    Recorder recorder_;
    std::span<const VkCommandBuffer> buffers_;
};

} // namespace kernlet::backend::vulkan
