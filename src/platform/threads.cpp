#include "platform/threads.hpp"

#include "core/exit_delay.hpp"
#include "platform/pages.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <csignal>
#include <exception>
#include <system_error>

#include <pthread.h>
#include <unistd.h>

namespace kernlet::platform {

void on_large_stack(const std::function<void()>& work) {
    // Only the pages that are touched take memory.
    constexpr std::size_t stack_size = std::size_t{256} << 20;
    struct Task {
        const std::function<void()>& work;
        std::exception_ptr failure;
    } task{work, nullptr};
    const auto run = [](void* argument) -> void* {
        Task& started = *static_cast<Task*>(argument);
        try {
            started.work();
        } catch (...) {
            started.failure = std::current_exception();
        }
        return nullptr;
    };

    const ExitDelay delay;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    pthread_t thread{};
    const int error = pthread_create(&thread, &attributes, run, &task);
    pthread_attr_destroy(&attributes);
    if (error != 0) {
        blame_mapping_count();
        throw OutOfMemoryError(
            fmt::format("cannot start the shader compiler's thread, with its {} MiB stack: {}",
                        stack_size >> 20, std::generic_category().message(error)));
    }
    pthread_join(thread, nullptr);
    if (task.failure) {
        std::rethrow_exception(task.failure);
    }
}

void become_worker_thread(const char* name) {
    pthread_setname_np(pthread_self(), name);
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGFPE, SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGPROF}) {
        sigdelset(&blocked, fault);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
}

bool is_main_thread() { return gettid() == getpid(); }

} // namespace kernlet::platform
