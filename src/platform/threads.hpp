#pragma once

#include <functional>

namespace kernlet::platform {

/// Runs `work` on a thread with a stack deep enough for any compiler's recursion, and waits.
void on_large_stack(const std::function<void()>& work);

/// Names the calling thread, and leaves it only the signals that its own faults raise.
void become_worker_thread(const char* name);

bool is_main_thread();

} // namespace kernlet::platform
