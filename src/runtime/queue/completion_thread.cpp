#include "runtime/queue/completion_thread.hpp"

#include <cstdio>

namespace kernlet::runtime {
namespace {

using namespace std::chrono_literals;

// A batch goes once no command has joined it for one period, or at this age. So a tight loop fills
// its batches, and a lone launch starts soon.
constexpr auto period = 100us;
constexpr auto max_batch_age = 1ms;
// Waking the thread costs a launch several microseconds, so it parks only after a longer pause.
// But where the host's processor runs the kernels, each look at the queue interrupts one of them.
Clock::duration linger_for(const backend::Info& info) {
    return info.kind == DeviceKind::gpu ? 5ms : period;
}

} // namespace

CompletionThread::CompletionThread(Queue& queue) : queue_(queue), thread_([this] { run(); }) {}

void CompletionThread::stop() {
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    changed_.notify_one();
    if (thread_.joinable()) {
        thread_.join();
    }
}

void CompletionThread::wake() {
    {
        const std::lock_guard lock(mutex_);
        parked_ = false;
    }
    changed_.notify_one();
}

void CompletionThread::call_at(Tick tick, std::function<void()> callback) {
    {
        const std::lock_guard lock(mutex_);
        callbacks_.emplace(tick, std::move(callback));
    }
    wake();
}

void CompletionThread::run() {
    const auto linger = linger_for(queue_.info());
    std::uint64_t seen_commands = 0;
    Tick seen_batch = 0;
    auto last_command = Clock::now();
    auto batch_opened = last_command;
    const auto has_open_batch = [&] {
        return queue_.last() > queue_.submitted() && !queue_.lost();
    };

    std::unique_lock lock(mutex_);
    while (!stopping_) {
        const auto now = Clock::now();
        if (const auto commands = queue_.commands(); commands != seen_commands) {
            seen_commands = commands;
            last_command = now;
        }
        if (const Tick batch = queue_.last(); batch != seen_batch) {
            seen_batch = batch;
            batch_opened = now;
        }
        const bool awaited = !callbacks_.empty();
        const bool late = now - last_command >= period || now - batch_opened >= max_batch_age;
        const bool submit = has_open_batch() &&
                            (late || (awaited && callbacks_.rbegin()->first > queue_.submitted()));
        if (submit || awaited) {
            lock.unlock();
            advance(submit, awaited);
            lock.lock();
            run_due_callbacks(lock);
        } else if (has_open_batch() || now - last_command < linger) {
            changed_.wait_for(lock, period);
        } else {
            // A launch opens its batch and then reads `parked_`; this goes the other way round.
            parked_ = true;
            changed_.wait(lock, [&] { return stopping_ || !parked_ || has_open_batch(); });
            parked_ = false;
        }
    }
}

void CompletionThread::advance(bool submit, bool awaited) {
    try {
        const bool blocked = submit && !queue_.flush(queue_.last());
        if (awaited || blocked) {
            queue_.sleep(100ms);
        }
    } catch (const std::exception&) {
        // The queue remembers a lost device, and a waiter meets any other failure for itself.
        std::this_thread::sleep_for(1ms);
    }
}

void CompletionThread::run_due_callbacks(std::unique_lock<std::mutex>& lock) {
    while (!callbacks_.empty() &&
           (callbacks_.begin()->first <= queue_.known_completed() || queue_.lost())) {
        auto due = callbacks_.extract(callbacks_.begin());
        lock.unlock();
        try {
            due.mapped()();
        } catch (const std::exception& error) {
            std::fprintf(stderr, "kernlet: a done callback threw: %s\n", error.what());
        } catch (...) {
            std::fputs("kernlet: a done callback threw.\n", stderr);
        }
        due = {};
        lock.lock();
    }
}

} // namespace kernlet::runtime
