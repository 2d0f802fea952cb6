#include "backends/cpu/thread_pool.hpp"

#include <algorithm>
#include <cfenv>
#include <utility>

namespace kernlet::backend::cpu {

Worker::Worker() {
    // The creating thread may round otherwise, or flush denormal numbers to zero.
    std::fesetenv(FE_DFL_ENV);
    // The program's handlers belong on its own threads.
    platform::become_worker_thread("kernlet-cpu");
}

std::uint8_t* Worker::scratch(std::size_t size) {
    if (!scratch_ || size > scratch_.get_deleter().size) {
        scratch_ = take_pages(std::max(size, cpu_group_memory), platform::PageUse::scratch);
    }
    return reinterpret_cast<std::uint8_t*>(scratch_.get());
}

ThreadPool::~ThreadPool() {
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    opened_.notify_all();
    for (const platform::Thread& helper : helpers_) {
        helper.join();
    }
}

void ThreadPool::share(Worker& leader, std::uint64_t begin, std::uint64_t end, const Task& task) {
    while (helpers_.size() + 1 < threads_) {
        helpers_.emplace_back(platform::Stack::kernels,
                              [this, thread = helpers_.size() + 1] { help(thread); });
    }
    task_ = &task;
    for (std::uint64_t start = begin, left = threads_; Part & part : parts_) {
        part.next = start;
        part.end = start += (end - start + left - 1) / left;
        --left;
    }
    // Small enough to even out uneven work, and large enough to stream through memory.
    piece_ = std::max<std::uint64_t>(1, (end - begin) / (threads_ * 32));
    {
        const std::lock_guard lock(mutex_);
        ++phase_;
    }
    opened_.notify_all();
    take_pieces(leader, 0);

    ++phase_;
    const auto finished = [&] { return busy_helpers_ == 0; };
    if (!spin_until(finished)) {
        std::unique_lock lock(mutex_);
        finished_.wait(lock, finished);
    }
    if (failure_) {
        std::rethrow_exception(std::exchange(failure_, nullptr));
    }
}

void ThreadPool::help(unsigned thread) {
    const auto worker = std::make_unique<Worker>();
    for (std::uint64_t joined = 0;;) {
        std::uint64_t phase = 0;
        const auto open = [&] {
            phase = phase_;
            return phase % 2 == 1 && phase != joined;
        };
        if (!spin_until(open)) {
            std::unique_lock lock(mutex_);
            opened_.wait(lock, [&] { return stopping_ || open(); });
            if (stopping_) {
                return;
            }
        }
        joined = phase;
        // Either the leader sees this helper, or this helper sees that the range has closed.
        ++busy_helpers_;
        if (phase_ == joined) {
            take_pieces(*worker, thread);
        }
        if (--busy_helpers_ == 0) {
            const std::lock_guard lock(mutex_);
            finished_.notify_one();
        }
    }
}

void ThreadPool::take_pieces(Worker& worker, unsigned thread) {
    try {
        for (unsigned i = 0; i < threads_; ++i) {
            Part& part = parts_[(thread + i) % threads_];
            for (std::uint64_t begin = 0;
                 part.next < part.end && (begin = part.next.fetch_add(piece_)) < part.end;) {
                (*task_)(worker, begin, std::min(part.end, begin + piece_));
            }
        }
    } catch (...) {
        const std::lock_guard lock(mutex_);
        failure_ = std::current_exception();
    }
}

} // namespace kernlet::backend::cpu
