#include "runtime/queue/stopwatch.hpp"

#include "runtime/device/device_state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace kernlet {
namespace runtime {
namespace {

thread_local Stopwatch* running = nullptr;

} // namespace

Stopwatch::Stopwatch(const std::function<void()>& work) {
    Stopwatch* const outer = std::exchange(running, this);
    try {
        work();
    } catch (...) {
        running = outer;
        throw;
    }
    running = outer;
}

ProfileState* Stopwatch::readings_for(const Work& work) {
    if (!running) {
        return nullptr;
    }
    const std::shared_ptr<DeviceState>& device = work.uses.front()->device;
    for (const auto& readings : running->readings_) {
        if (readings->device == device) {
            return readings.get();
        }
    }
    return running->readings_.emplace_back(std::make_shared<ProfileState>(device)).get();
}

double Stopwatch::seconds(const std::optional<Device>& device) const {
    for (const auto& readings : readings_) {
        if (device ? Device(readings->device) == *device : readings_.size() == 1) {
            return readings->seconds();
        }
    }
    if (readings_.empty()) {
        return 0;
    }
    throw ArgumentError(fmt::format(
        "The work is queued on {}{}.\nName the device that is to be timed.",
        readings_[0]->device->id, device ? ", not on " + device->id() : " and on another device"));
}

double median_seconds(const std::function<void()>& work, const std::optional<Device>& device) {
    const Clock::time_point start = Clock::now();
    std::vector<double> seconds{Stopwatch(work).seconds(device)};
    const std::chrono::duration<double> wall = Clock::now() - start;
    // The rest follow each other with no wait, so that the device does not fall idle.
    std::vector<Stopwatch> runs;
    while (static_cast<double>(runs.size()) < std::clamp(0.025 / wall.count(), 2.0, 100.0)) {
        runs.emplace_back(work);
    }
    for (const Stopwatch& run : runs) {
        seconds.push_back(run.seconds(device));
    }
    std::ranges::sort(seconds);
    return seconds[seconds.size() / 2];
}

} // namespace runtime

double Device::time(const std::function<void()>& work) const {
    state_->refuse_while_recording("time work");
    work();
    wait();
    return runtime::median_seconds(work, *this);
}

} // namespace kernlet
