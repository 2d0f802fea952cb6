#pragma once

#include "backends/vulkan/pacer.hpp"
#include "backends/vulkan/recorder.hpp"

namespace kernlet::backend::vulkan {

/// Commands recorded once, into a command buffer that can be queued many times over.
class RecordedGraph : public Graph {
  public:
    RecordedGraph(Context& context, std::span<const Command> commands);

    /// Whether `buffers` are known to be short enough for one submit. If not, the caller queues
    /// `commands` one by one.
    bool fits_one_submit(const Pacer& pacer);
    Duration duration() const { return {duration_}; }
    std::span<const VkCommandBuffer> buffers() const { return buffers_; }
    std::span<const Command> commands() const { return commands_; }

  private:
    Recorder recorder_;
    std::span<const VkCommandBuffer> buffers_;
    std::vector<Command> commands_;
    const std::shared_ptr<Durations> duration_ = std::make_shared<Durations>();
    bool ran_whole_ = false;
};

} // namespace kernlet::backend::vulkan
