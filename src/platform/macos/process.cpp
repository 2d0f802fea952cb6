#include "platform/process.hpp"

#include "platform/system.hpp"

#include <pthread.h>

namespace kernlet::platform {

// No handler here is told the status, so none can end the process with it.
void skip_earlier_exit_handlers() {}

void system::name_this_thread(const char* name) { pthread_setname_np(name); }

bool system::is_main_thread() { return pthread_main_np() != 0; }

} // namespace kernlet::platform
