#include "runtime/memory/parallel_copy.hpp"

#include "platform/host.hpp"
#include "runtime/device/process.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <thread>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace kernlet::runtime {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t piece_size = 128 << 10;
constexpr std::size_t min_parallel_size = 1 << 20;
constexpr int max_threads = 12;

// Stores past the cache, which spares reading the destination first. memcpy does that only for
// sizes far above a piece.
void stream(std::byte* to, const std::byte* from, std::size_t size) {
#ifdef __x86_64__
    constexpr std::size_t line = 64;
    std::size_t done = std::min(size, -reinterpret_cast<std::uintptr_t>(to) % line);
    std::memcpy(to, from, done);
    for (; size - done >= line; done += line) {
        const auto* in = reinterpret_cast<const __m128i*>(from + done);
        auto* out = reinterpret_cast<__m128i*>(to + done);
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) {
            _mm_stream_si128(out + i, _mm_loadu_si128(in + i));
        }
    }
    _mm_sfence();
    std::memcpy(to + done, from + done, size - done);
#else
    std::memcpy(to, from, size);
#endif
}

/// Threads that help with one copy at a time. They live as long as the process.
class Crew {
  public:
    Crew() {
        const int count = int(platform::allowed_cores());
        for (int i = 1; i < std::min(count, max_threads); ++i) {
            std::thread([this] { help(); }).detach();
        }
    }

    void copy(std::byte* to, const std::byte* from, std::size_t size) {
        const std::unique_lock sole(busy_, std::try_to_lock);
        if (!sole) {
            stream(to, from, size);
            return;
        }
        to_ = to;
        from_ = from;
        size_ = size;
        const auto pieces = static_cast<std::int64_t>((size + piece_size - 1) / piece_size);
        unfinished_ = pieces;
        {
            const std::lock_guard lock(mutex_);
            unclaimed_ = pieces;
        }
        posted_.notify_all();
        copy_pieces();
        while (unfinished_ > 0) {
            std::this_thread::yield();
        }
    }

  private:
    void copy_pieces() {
        for (std::int64_t left = unclaimed_--; left > 0; left = unclaimed_--) {
            const std::size_t offset = (left - 1) * piece_size;
            stream(to_ + offset, from_ + offset, std::min(piece_size, size_ - offset));
            --unfinished_;
        }
    }

    [[noreturn]] void help() {
        for (;;) {
            // The next chunk of a transfer follows sooner than a sleeping thread wakes.
            const auto until = std::chrono::steady_clock::now() + 300us;
            while (unclaimed_ <= 0 && std::chrono::steady_clock::now() < until) {
                std::this_thread::yield();
            }
            if (unclaimed_ <= 0) {
                std::unique_lock lock(mutex_);
                posted_.wait(lock, [&] { return unclaimed_ > 0; });
            }
            copy_pieces();
        }
    }

    std::mutex busy_;
    std::byte* to_ = nullptr;
    const std::byte* from_ = nullptr;
    std::size_t size_ = 0;
    std::atomic<std::int64_t> unclaimed_{0};
    std::atomic<std::int64_t> unfinished_{0};
    std::mutex mutex_;
    std::condition_variable posted_;
};

} // namespace

void parallel_copy(std::byte* to, const std::byte* from, std::size_t size) {
    if (size == 0) {
        return;
    }
    // The two overlap when a shared buffer is written from, or read into, its own memory.
    const auto distance =
        reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
    if (size < min_parallel_size || std::min(distance, -distance) < size) {
        std::memmove(to, from, size);
        return;
    }
    const process::Blocking blocking;
    static Crew& crew = *new Crew;
    crew.copy(to, from, size);
}

} // namespace kernlet::runtime
