#pragma once

#include <atomic>

namespace kernlet {

/// While one exists, the process's exit waits, for a few seconds at most. Compilers and drivers
/// rely on static objects, which exit destroys under any thread that is still running.
class ExitDelay {
  public:
    ExitDelay() { ++count_; }
    ~ExitDelay() { --count_; }
    ExitDelay(const ExitDelay&) = delete;
    ExitDelay& operator=(const ExitDelay&) = delete;

    static bool any() { return count_ > 0; }

  private:
    static inline std::atomic<int> count_ = 0;
};

} // namespace kernlet
