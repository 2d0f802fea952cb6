#pragma once

#include <atomic>
#include <mutex>
#include <optional>

namespace kernlet::backend::vulkan {

/// A value made on first use, from any thread. If making it throws, the next use tries again.
template <class T> class Lazy {
  public:
    template <class Make> const T& get(const Make& make) {
        if (!peek()) [[unlikely]] {
            const std::lock_guard lock(mutex_);
            if (!peek()) {
                ready_.store(&value_.emplace(make()), std::memory_order_release);
            }
        }
        return *peek();
    }

    /// Null until it has been made.
    const T* peek() const { return ready_.load(std::memory_order_acquire); }

  private:
    std::atomic<const T*> ready_ = nullptr;
    std::mutex mutex_;
    std::optional<T> value_;
};

} // namespace kernlet::backend::vulkan
