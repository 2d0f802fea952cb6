#include "backends/cpu/queue.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

namespace kernlet::backend::cpu {

Queue::Queue(unsigned threads)
    : pool_(threads), thread_(platform::Stack::kernels, [this] { serve(); }) {}

Queue::~Queue() {
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    arrived_.notify_one();
    thread_.join();
}

void Queue::submit() {
    {
        const std::lock_guard lock(mutex_);
        if (spare_.empty()) {
            spare_.push_back(std::make_unique<CommandList>());
        }
        pending_.push_back(std::move(open_));
        open_ = std::move(spare_.back());
        spare_.pop_back();
    }
    // After the unlock, or the spinning thread would run into the mutex and fall asleep on it.
    ++submitted_;
    arrived_.notify_one();
}

Tick Queue::completed() {
    if (lost_) {
        throw DeviceError(failure_);
    }
    return completed_;
}

bool Queue::wait(Tick tick, std::chrono::nanoseconds timeout) {
    std::unique_lock lock(mutex_);
    // A longer time would overflow the clock.
    return progressed_.wait_for(lock, std::min<Clock::duration>(timeout, std::chrono::years(100)),
                                [&] { return completed() >= tick; });
}

void Queue::serve() {
    const auto worker = std::make_unique<Worker>();
    for (;;) {
        spin_until([&] { return submitted_ > completed_; });
        std::unique_lock lock(mutex_);
        arrived_.wait(lock, [&] { return stopping_ || !pending_.empty(); });
        if (pending_.empty()) {
            return;
        }
        std::unique_ptr<CommandList> batch = std::move(pending_.front());
        pending_.pop_front();
        lock.unlock();

        try {
            batch->run(*worker, pool_);
        } catch (const std::exception& error) {
            failure_ = fmt::format("cpu is lost: it could not get the threads or stacks for a "
                                   "launch ({}). Raise the process's limits.",
                                   error.what());
            lock.lock();
            lost_ = true;
            return progressed_.notify_all();
        }
        batch->clear();

        lock.lock();
        spare_.push_back(std::move(batch));
        ++completed_;
        lock.unlock();
        progressed_.notify_all();
    }
}

} // namespace kernlet::backend::cpu
