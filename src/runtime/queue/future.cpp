#include "runtime/device/device_state.hpp"
#include "runtime/device/process.hpp"

#include <kernlet/future.hpp>

#include <cmath>

namespace kernlet {

using runtime::Clock;

void Future::wait(std::optional<Seconds> timeout) const {
    if (timeout && std::isnan(timeout->count())) {
        throw ArgumentError("A timeout is a number of seconds, but this one is NaN.");
    }
    // Longer than this would overflow the clock.
    constexpr Seconds forever(1e9);
    auto deadline = Clock::time_point::max();
    if (timeout && *timeout < forever) {
        deadline = Clock::now() +
                   std::chrono::duration_cast<Clock::duration>(std::max(*timeout, Seconds::zero()));
    }
    device_->wait(tick_, deadline);
}

bool Future::done() const {
    runtime::process::check();
    runtime::Queue& queue = device_->queue;
    try {
        queue.flush(tick_);
    } catch (const DeviceError&) {
        return true; // `wait` raises it.
    }
    return queue.reached(tick_) || queue.lost();
}

void Future::add_done_callback(std::function<void()> callback) const {
    runtime::process::check();
    if (device_->queue.reached(tick_) || device_->queue.lost()) {
        callback();
    } else {
        device_->completion_thread.call_at(tick_, std::move(callback));
    }
}

} // namespace kernlet
