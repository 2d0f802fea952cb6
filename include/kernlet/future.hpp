#pragma once

#include <kernlet/export.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

namespace kernlet {

namespace runtime {
class DeviceState;
}

/// A point in a device's queue. Dropping it neither waits nor cancels.
class KERNLET_API Future {
  public:
    using Seconds = std::chrono::duration<double>;

    Future(std::shared_ptr<runtime::DeviceState> device, std::uint64_t tick)
        : device_(std::move(device)), tick_(tick) {}

    /// Returns when the work is done, or throws what went wrong: TimeoutError, KernelError or
    /// DeviceError.
    void wait(std::optional<Seconds> timeout = std::nullopt) const;
    /// Whether `wait` would end at once.
    bool done() const;
    /// Calls `callback` once done: now if it is already, else on the device's completion thread,
    /// where it must not block. What it throws there is reported on stderr.
    void add_done_callback(std::function<void()> callback) const;

  private:
    std::shared_ptr<runtime::DeviceState> device_;
    std::uint64_t tick_;
};

} // namespace kernlet
