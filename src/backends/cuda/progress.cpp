#include "backends/cuda/progress.hpp"

namespace kernlet::backend::cuda {

Progress::Progress(const Context& context, StreamHandle stream)
    : context_(context), stream_(stream), side_stream_(create_stream(context)),
      alarm_(create_event(context, event_blocking_sync | event_disable_timing)) {
    for (Owned<EventHandle>& event : events_) {
        event = create_event(context, event_disable_timing);
    }
    watcher_ = std::thread([this] { watch(); });
}

Progress::~Progress() {
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    asked_.notify_one();
    watcher_.join();
}

void Progress::submit(Tick tick) {
    const Current current(context_);
    check(context_.cu.event_record(event_of(tick), stream_), "submit work");
    submitted_ = tick;
}

void Progress::advance_to(Tick tick) {
    for (Tick known = completed_; known < tick && !completed_.compare_exchange_weak(known, tick);) {
    }
}

Tick Progress::completed() {
    for (Tick next = 0; (next = completed_ + 1) <= submitted_;) {
        const Current current(context_);
        const Result result = context_.cu.event_query(event_of(next));
        if (result == Result::not_ready || is_about_capture(result)) {
            break;
        }
        check(result, "finish the queued work");
        advance_to(next);
    }
    return completed_;
}

bool Progress::wait(Tick tick, std::chrono::nanoseconds timeout) {
    if (completed() >= tick) {
        return true;
    }
    std::unique_lock lock(mutex_);
    wanted_ = std::max(wanted_, tick);
    asked_.notify_one();
    // A longer time would overflow the clock.
    progressed_.wait_for(lock, std::min<std::chrono::nanoseconds>(timeout, std::chrono::years(100)),
                         [&] { return completed_ >= tick || failure_ != Result::success; });
    check(failure_, "finish the queued work");
    return completed_ >= tick;
}

Result Progress::sleep_until(Tick tick) {
    const Api& cu = context_.cu;
    Result result = cu.stream_wait(side_stream_.get(), event_of(tick), 0);
    if (result == Result::success) {
        result = cu.event_record(alarm_.get(), side_stream_.get());
    }
    return result == Result::success ? cu.event_synchronize(alarm_.get()) : result;
}

void Progress::watch() {
    const Current current(context_);
    for (Tick seen = 0;;) {
        std::unique_lock lock(mutex_);
        asked_.wait(lock, [&] { return stopping_ || wanted_ > seen; });
        if (stopping_ || failure_ != Result::success) {
            return;
        }
        // Another thread may have seen the progress, but only this one wakes those who sleep.
        const Tick known = completed_;
        seen = std::max(known, seen + 1);
        if (seen > known) {
            lock.unlock();
            Result result = sleep_until(seen);
            if (is_about_capture(result)) {
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
                result = Result::success;
                seen = known;
            }
            lock.lock();
            failure_ = result;
            advance_to(result == Result::success ? seen : 0);
        }
        progressed_.notify_all();
    }
}

} // namespace kernlet::backend::cuda
