#include "platform/threads.hpp"

#include "platform/system.hpp"

#include <csignal>

#include <pthread.h>

namespace kernlet::platform {

std::error_code system::start_thread(Stack stack, std::function<void()>& work,
                                     std::uintptr_t& thread) {
    const auto run = [](void* started) -> void* {
        (*static_cast<std::function<void()>*>(started))();
        return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, std::size_t(stack));
    pthread_t started{};
    const int error = pthread_create(&started, &attributes, run, &work);
    pthread_attr_destroy(&attributes);
    thread = std::uintptr_t(started);
    return {error, std::generic_category()};
}

void system::join_thread(std::uintptr_t thread) { pthread_join(pthread_t(thread), nullptr); }

void become_worker_thread(const char* name) {
    system::name_this_thread(name);
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGFPE, SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGPROF}) {
        sigdelset(&blocked, fault);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
}

} // namespace kernlet::platform
