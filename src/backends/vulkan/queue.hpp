#pragma once

#include "backends/vulkan/recorder.hpp"

#include <atomic>
#include <chrono>
#include <deque>

namespace kernlet::backend::vulkan {

/// A device's one queue. A timeline semaphore counts its finished batches.
class Queue : public Resource {
  public:
    explicit Queue(Context& context);
    ~Queue() override;

    /// The open batch.
    Recorder& batch() { return open_ ? *open_ : open_batch(); }

    // As in Backend.
    void submit(Tick tick);
    Tick completed();
    bool wait(Tick tick, std::chrono::nanoseconds timeout);
    Tick submitted() const { return submitted_; }

  private:
    Recorder& open_batch();

    Context& context_;
    const LogicalDevice& device_;
    VkQueue handle_ = nullptr;
    Owned<VkSemaphore> timeline_;
    std::atomic<Tick> submitted_ = 0;
    /// A tick that is known to have finished.
    std::atomic<Tick> seen_ = 0;
    std::unique_ptr<Recorder> open_;
    /// Oldest first. The first is used again once its tick has finished.
    std::deque<std::pair<Tick, std::unique_ptr<Recorder>>> closed_;
};

} // namespace kernlet::backend::vulkan
