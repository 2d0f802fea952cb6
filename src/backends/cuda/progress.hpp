#pragma once

#include "backends/backend.hpp"
#include "backends/cuda/context.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace kernlet::backend::cuda {

/// Tells how far a stream has come, by an event at the end of each batch.
class Progress {
  public:
    Progress(const Context& context, StreamHandle stream);
    ~Progress();

    // As in Backend.
    void submit(Tick tick);
    Tick completed();
    bool wait(Tick tick, std::chrono::nanoseconds timeout);

  private:
    EventHandle event_of(Tick tick) const { return events_[tick % events_.size()].get(); }
    void advance_to(Tick tick);
    /// The driver's sleep has no timeout, so a thread of its own sleeps there for all who wait.
    void watch();
    Result sleep_until(Tick tick);

    const Context& context_;
    StreamHandle stream_;
    /// An event that can wake a thread adds a microsecond to its stream, so there is only one, in
    /// a stream of its own.
    Owned<StreamHandle> side_stream_;
    Owned<EventHandle> alarm_;
    /// An event that is reused early only makes its first batch seem to take longer.
    std::array<Owned<EventHandle>, 32> events_;
    std::atomic<Tick> submitted_ = 0, completed_ = 0;

    std::mutex mutex_;
    std::condition_variable asked_, progressed_;
    Tick wanted_ = 0;
    Result failure_ = Result::success;
    bool stopping_ = false;
    std::thread watcher_;
};

} // namespace kernlet::backend::cuda
