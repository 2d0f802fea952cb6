#pragma once

#include <cstdint>

namespace kernlet::platform {

/// A flag that one thread raises, and that another or an event loop waits for.
class Event {
  public:
    Event();
    ~Event();
    Event(const Event&) = delete;
    Event& operator=(const Event&) = delete;

    /// Whether `handle` is a file descriptor, readable while this is set, for an event loop.
    static const bool has_descriptor;
    std::intptr_t handle() const { return handle_; }

    void wait() const;
    /// At most once between two calls of `clear`.
    void set() const;
    void clear() const;

  private:
    std::intptr_t handle_;
    /// The other end, where `handle_` is a pipe's.
    [[maybe_unused]] int writer_ = -1;
};

} // namespace kernlet::platform
