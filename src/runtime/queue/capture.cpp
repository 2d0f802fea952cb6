#include "runtime/queue/capture.hpp"

#include "runtime/device/device_state.hpp"
#include "runtime/device/process.hpp"

namespace kernlet::runtime {
namespace {

/// What one captured launch uses.
class Captured {
  public:
    explicit Captured(std::span<Tracked* const> uses) {
        for (Tracked* used : uses) {
            kept_.push_back(used->shared_from_this());
            if (used->is_ordered_by_queue()) {
                ordered_.push_back(used);
                ++used->captures;
            }
        }
    }
    Captured(const Captured&) = delete;
    Captured& operator=(const Captured&) = delete;
    ~Captured() {
        for (Tracked* used : ordered_) {
            --used->captures;
        }
    }

  private:
    std::vector<std::shared_ptr<Tracked>> kept_;
    std::vector<Tracked*> ordered_;
};

} // namespace

void capture(DeviceState& device, const Work& work) {
    if (!work.mirrors.empty()) {
        throw ArgumentError(
            "A CUDA graph cannot capture a wrapped buffer that the driver could not "
            "map, since each launch copies it.\nPass a tensor.");
    }
    if (work.follows_addresses) {
        throw ArgumentError("A CUDA graph cannot capture a kernel that follows buffer addresses, "
                            "since kernlet does not see its replays.\nRecord it with record().");
    }
    work.notify_watchers();
    // No replay will wait for the queue.
    Tick ready = 0;
    for (const Tracked* used : work.uses) {
        ready = std::max(ready, used->last_use.load());
    }
    device.queue.wait(ready);

    device.sharing->capture(work.stream, commands_of(work.steps),
                            [&device, kept = std::make_shared<Captured>(work.uses)]() mutable {
                                device.queue.retire_later(std::move(kept));
                            });
}

void wait_for_replays(DeviceState& device) {
    const process::Blocking blocking;
    device.queue.guarded([&](backend::Backend&) { device.sharing->wait_for_all_users(); });
}

} // namespace kernlet::runtime
