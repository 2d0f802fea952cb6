#pragma once

#include "backends/common/native.hpp"
#include "backends/cpu/memory.hpp"
#include "platform/threads.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace kernlet::backend::cpu {

using Clock = std::chrono::steady_clock;

/// Polls for about as long as it takes to wake a thread, and says whether `ready` came true.
template <class Condition> bool spin_until(const Condition& ready) {
    for (const auto end = Clock::now() + std::chrono::microseconds(100); !ready();) {
        if (Clock::now() > end) {
            return false;
        }
        std::this_thread::yield();
    }
    return true;
}

/// What one host thread needs to run kernels.
class Worker {
  public:
    /// To be made on the thread itself, which it sets up.
    Worker();

    std::uint8_t* scratch(std::size_t size);

  private:
    platform::Pages scratch_;
};

/// Threads that help one leading thread through a range of work. They start at first need.
class ThreadPool {
  public:
    using Task = std::function<void(Worker& worker, std::uint64_t begin, std::uint64_t end)>;

    /// `threads` counts the leader.
    explicit ThreadPool(unsigned threads) : threads_(threads), parts_(threads) {}
    ~ThreadPool();

    unsigned threads() const { return threads_; }
    /// Runs `task` over pieces of the range, and returns when all are done. The first piece that
    /// has not finished always runs or is about to, so a piece may wait for an earlier one.
    void share(Worker& leader, std::uint64_t begin, std::uint64_t end, const Task& task);

  private:
    /// Each thread starts on its own part of the range, which from launch to launch keeps the same
    /// data in its caches. Then it helps with the others.
    struct alignas(64) Part {
        std::atomic<std::uint64_t> next = 0;
        std::uint64_t end = 0;
    };

    void help(unsigned thread);
    void take_pieces(Worker& worker, unsigned thread);

    const unsigned threads_;
    std::vector<platform::Thread> helpers_;

    std::mutex mutex_;
    std::condition_variable opened_, finished_;
    /// Odd while helpers may join a range.
    std::atomic<std::uint64_t> phase_ = 0;
    std::atomic<unsigned> busy_helpers_ = 0;
    bool stopping_ = false;
    std::exception_ptr failure_;

    const Task* task_ = nullptr;
    std::uint64_t piece_ = 0;
    std::vector<Part> parts_;
};

} // namespace kernlet::backend::cpu
