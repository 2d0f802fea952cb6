#pragma once

#include "backends/cpu/graph.hpp"

#include "platform/threads.hpp"

#include <deque>

namespace kernlet::backend::cpu {

/// Runs batches in order on a thread of its own, which leads the pool.
class Queue {
  public:
    explicit Queue(unsigned threads);
    ~Queue();

    CommandList& open_batch() { return *open_; }
    // As in Backend.
    void submit();
    Tick completed();
    bool wait(Tick tick, std::chrono::nanoseconds timeout);

  private:
    void serve();

    std::unique_ptr<CommandList> open_ = std::make_unique<CommandList>();

    std::mutex mutex_;
    std::condition_variable arrived_, progressed_;
    std::deque<std::unique_ptr<CommandList>> pending_;
    std::vector<std::unique_ptr<CommandList>> spare_;
    bool stopping_ = false;
    /// Why the device is lost. Written once, before `lost_`.
    std::string failure_;

    alignas(64) std::atomic<Tick> submitted_ = 0;
    alignas(64) std::atomic<Tick> completed_ = 0;
    std::atomic<bool> lost_ = false;

    ThreadPool pool_;
    platform::Thread thread_;
};

} // namespace kernlet::backend::cpu
