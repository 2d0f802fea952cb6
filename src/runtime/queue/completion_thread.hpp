#pragma once

#include "runtime/queue/queue.hpp"

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

namespace kernlet::runtime {

/// A device's completion thread. It submits batches that nobody waits for, and runs callbacks.
class CompletionThread {
  public:
    explicit CompletionThread(Queue& queue);
    ~CompletionThread() { stop(); }

    /// Call after adding commands that will not start by themselves.
    void work_added() {
        if (parked_.load()) [[unlikely]] {
            wake();
        }
    }
    /// Runs `callback` on the thread once `tick` has finished or the device is lost.
    void call_at(Tick tick, std::function<void()> callback);
    void stop();

  private:
    void wake();
    void run();
    void advance(bool submit, bool awaited);
    void run_due_callbacks(std::unique_lock<std::mutex>& lock);

    Queue& queue_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::multimap<Tick, std::function<void()>> callbacks_;
    std::atomic<bool> parked_{false};
    bool stopping_ = false;
    std::thread thread_;
};

} // namespace kernlet::runtime
