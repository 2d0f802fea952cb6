#include "platform/process.hpp"

#include "platform/system.hpp"

#include <cstdio>
#include <cstdlib>

#include <pthread.h>
#include <unistd.h>

namespace kernlet::platform {

void skip_earlier_exit_handlers() {
    on_exit(
        [](int status, void*) {
            std::fflush(nullptr);
            _exit(status);
        },
        nullptr);
}

void system::name_this_thread(const char* name) { pthread_setname_np(pthread_self(), name); }

bool system::is_main_thread() { return gettid() == getpid(); }

} // namespace kernlet::platform
