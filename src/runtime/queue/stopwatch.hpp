#pragma once

#include "runtime/queue/profile_state.hpp"

#include <kernlet/device.hpp>

#include <functional>
#include <memory>
#include <vector>

namespace kernlet::runtime {

/// Times what one thread queues, call by call, so that the host's time between calls does not
/// count. Unlike a profile it leaves graphs whole.
class Stopwatch {
  public:
    /// Calls `work`, and reads the devices' clocks around all that it queues.
    explicit Stopwatch(const std::function<void()>& work);

    /// Where the readings around `work` go, or null if this thread is not being timed.
    static ProfileState* readings_for(const Work& work);

    /// Waits, and returns the time on `device`, or without one on the only device with work.
    double seconds(const std::optional<Device>& device) const;

  private:
    /// One for each device.
    std::vector<std::shared_ptr<ProfileState>> readings_;
};

/// The median of several runs of `work`, which has had its warm-up.
double median_seconds(const std::function<void()>& work, const std::optional<Device>& device);

} // namespace kernlet::runtime
