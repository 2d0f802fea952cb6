#pragma once

#include "runtime/queue/work.hpp"

#include <deque>
#include <mutex>

namespace kernlet::runtime {

/// Moves wrapped memory that the driver could not map to its copy before work, and back after it.
/// If Ctrl-C ends the wait between the two, the way back is owed until the next wait or use.
class Mirrors {
  public:
    explicit Mirrors(Queue& queue) : queue_(queue) {}

    void send(std::span<const Mirror> mirrors);
    /// Waits for the batch `tick`, if it writes any of them.
    void bring_back(std::span<const Mirror> mirrors, Tick tick);

    /// Waits for all that is owed, if `storage` is mirrored.
    void bring_back_before_using(const Storage& storage);
    /// Copies what is owed and done. It waits for nothing.
    void bring_back_finished();

  private:
    struct Owed {
        Mirror mirror;
        std::shared_ptr<Tracked> kept;
        Tick tick;
    };

    Queue& queue_;
    std::mutex mutex_;
    std::deque<Owed> owed_;
    /// The batch of the newest of them, or 0.
    std::atomic<Tick> last_{0};
};

} // namespace kernlet::runtime
