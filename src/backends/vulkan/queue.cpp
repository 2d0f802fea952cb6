#include "backends/vulkan/queue.hpp"

#include <algorithm>
#include <limits>
#include <variant>

namespace kernlet::backend::vulkan {

Queue::Queue(Context& context, Clock& clock)
    : context_(context), device_(context.device), clock_(clock), pacer_(device_, clock) {
    const GladVulkanContext& vk = device_.vk;
    vk.GetDeviceQueue(device_.handle, device_.physical.queue_family, 0, &handle_);
    const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                         .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    timeline_ =
        device_.make(vk.CreateSemaphore, vk.DestroySemaphore,
                     {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type}, "create a semaphore");
}

Queue::~Queue() { device_.vk.QueueWaitIdle(handle_); }

Recorder& Queue::open_batch() {
    if (!closed_.empty() &&
        (closed_.front().first <= seen_ || closed_.front().first <= completed())) {
        closed_.front().second->reset();
        open_ = std::move(closed_.front().second);
        closed_.pop_front();
    } else {
        open_ = std::make_unique<Recorder>(context_, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    }
    pacer_.learn(seen_);
    if (seen_ == submitted_) {
        open_->commands().assume_idle();
    }
    return *open_;
}

void Queue::replay(RecordedGraph& graph) {
    CommandList& commands = batch().commands();
    if (graph.fits_one_submit(pacer_)) {
        pacer_.before_command(graph.duration(), commands);
        commands.append(graph.buffers());
        return;
    }
    for (const Command& command : graph.commands()) {
        std::visit([&](const auto& which) { run(which); }, command);
    }
}

std::unique_ptr<Timestamp> Queue::timestamp() {
    pacer_.before_timestamp(batch().commands());
    return clock_.read(batch().commands());
}

void Queue::send(std::span<const VkCommandBuffer> buffers, Tick tick) {
    const std::uint32_t signals = tick == 0 ? 0 : 1;
    VkSemaphore timeline = timeline_.get();
    const VkTimelineSemaphoreSubmitInfo value{.sType =
                                                  VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                              .signalSemaphoreValueCount = signals,
                                              .pSignalSemaphoreValues = &tick};
    const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .pNext = &value,
                            .commandBufferCount = static_cast<std::uint32_t>(buffers.size()),
                            .pCommandBuffers = buffers.data(),
                            .signalSemaphoreCount = signals,
                            .pSignalSemaphores = &timeline};
    check(device_.vk.QueueSubmit(handle_, 1, &info, nullptr), "submit work");
}

void Queue::submit(Tick tick) {
    if (open_) {
        CommandList& commands = open_->commands();
        pacer_.end_batch(tick, commands);
        // One call each, since a driver may merge the submits of one call.
        for (; !commands.at_last_submit(); commands.pass_cut()) {
            send(commands.next_submit(), 0);
        }
        send(commands.next_submit(), tick);
        closed_.emplace_back(tick, std::move(open_));
    } else {
        send({}, tick);
    }
    submitted_ = tick;
}

Tick Queue::completed() {
    Tick tick = seen_;
    if (tick == submitted_) {
        return tick;
    }
    check(device_.vk.GetSemaphoreCounterValue(device_.handle, timeline_.get(), &tick), "run work");
    // Some drivers show a lost device only by signalling everything.
    if (tick == std::numeric_limits<Tick>::max()) {
        fail(VK_ERROR_DEVICE_LOST, "run work");
    }
    context_.planner.check_finished();
    seen_ = tick;
    return tick;
}

bool Queue::wait(Tick tick, std::chrono::nanoseconds timeout) {
    VkSemaphore timeline = timeline_.get();
    const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                   .semaphoreCount = 1,
                                   .pSemaphores = &timeline,
                                   .pValues = &tick};
    check(device_.vk.WaitSemaphores(device_.handle, &info,
                                    std::max<std::int64_t>(timeout.count(), 0)),
          "run work");
    return completed() >= tick;
}

} // namespace kernlet::backend::vulkan
