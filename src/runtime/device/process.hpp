#pragma once

#include <atomic>
#include <cstdint>

/// The life of the process around the devices: fork, exit and the host language's global lock.
namespace kernlet::runtime::process {

enum class Phase : std::uint8_t { running, forked, exiting };
extern std::atomic<Phase> phase;

/// Call before a driver is loaded. From then on a forked child may use no device.
void watch_for_fork();

/// Whether drivers, threads and locks can no longer be trusted. Destructors then free nothing.
inline bool abandoned() { return phase.load(std::memory_order_relaxed) != Phase::running; }

[[noreturn]] void throw_abandoned();

inline void check() {
    if (abandoned()) [[unlikely]] {
        throw_abandoned();
    }
}

/// Gives up the host language's global lock for a scope. Hold no lock of kernlet's when it ends.
class Blocking {
  public:
    Blocking();
    ~Blocking();
    Blocking(const Blocking&) = delete;
    Blocking& operator=(const Blocking&) = delete;

    /// Throws if the user has pressed Ctrl-C.
    void poll() const;

  private:
    bool paused_;
};

/// For its scope, Ctrl-C ends no wait of this thread, and takes effect afterwards. It suits the
/// rest of a transfer that has begun, which would otherwise be left half done.
class Uninterrupted {
  public:
    Uninterrupted();
    ~Uninterrupted();
    Uninterrupted(const Uninterrupted&) = delete;
    Uninterrupted& operator=(const Uninterrupted&) = delete;
};

/// Tells the processor that this thread is spinning.
inline void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

} // namespace kernlet::runtime::process
