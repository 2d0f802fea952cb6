#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace kernlet::platform {

/// What a thread runs, and the bytes of stack that it gets for that whatever the system's default.
enum class Stack : std::size_t {
    /// A kernel may touch any part first.
    kernels = 4 << 20,
    /// Deep enough for any recursion. Only the pages that are touched take memory.
    compilers = 256 << 20
};

class Thread {
  public:
    /// Throws OutOfMemoryError if it cannot start.
    Thread(Stack stack, std::function<void()> work);

    /// Call it once, before this object goes.
    void join() const;

  private:
    std::unique_ptr<std::function<void()>> work_;
    std::uintptr_t handle_ = 0;
};

/// Runs `work` on a thread with a stack for compilers, and waits.
void on_large_stack(const std::function<void()>& work);

/// Names the calling thread, and leaves it only the signals that its own faults raise.
void become_worker_thread(const char* name);

} // namespace kernlet::platform
