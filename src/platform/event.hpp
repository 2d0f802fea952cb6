#pragma once

namespace kernlet::platform {

/// A file descriptor that an event loop can wait on: it is readable from `set` until `clear`.
class Event {
  public:
    Event();
    ~Event();
    Event(const Event&) = delete;
    Event& operator=(const Event&) = delete;

    int descriptor() const { return descriptor_; }
    void set() const;
    void clear() const;

  private:
    const int descriptor_;
};

} // namespace kernlet::platform
