#pragma once

#include <kernlet/export.hpp>

namespace kernlet {

/// Lets a host language give up its global lock while kernlet waits, compiles or copies.
/// All three are called on the waiting thread, with no lock of kernlet's held.
struct WaitHooks {
    /// Before blocking. Returns whether `resume` must follow.
    bool (*pause)() = nullptr;
    void (*resume)() = nullptr;
    /// About every 50 ms of a wait, between the two. It throws to end the wait.
    void (*poll)() = nullptr;
};

/// Sets all three hooks for the process. Call it before any device is in use.
KERNLET_API void set_wait_hooks(const WaitHooks& hooks);

} // namespace kernlet
