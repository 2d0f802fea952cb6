#include "platform/division.hpp"

#include <csignal>
#include <cstdint>
#include <mutex>
#include <utility>

#include <pthread.h>
#include <ucontext.h>

namespace kernlet::platform {
namespace {

/// Set on the threads that run kernels. A thread_local may allocate, which a handler must not.
pthread_key_t worker_key() {
    static const pthread_key_t key = [] {
        pthread_key_t made = 0;
        pthread_key_create(&made, nullptr);
        return made;
    }();
    return key;
}

#ifdef __x86_64__

struct sigaction earlier_action;

/// Gives a `div` or `idiv` a result of 0, remainder 0, and moves on to the next instruction.
void skip_division(greg_t* registers) {
    const auto* code = reinterpret_cast<const std::uint8_t*>(registers[REG_RIP]);
    bool two_bytes = false;
    for (; *code != 0xf6 && *code != 0xf7; ++code) {
        two_bytes |= *code == 0x66;
    }
    const bool one_byte = *code++ == 0xf6;
    const unsigned mode = *code >> 6;
    unsigned base = *code++ & 7;
    if (mode != 3 && base == 4) {
        base = *code++ & 7;
    }
    code += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;

    const greg_t kept = one_byte || two_bytes ? ~greg_t(0xffff) : 0;
    registers[REG_RAX] &= kept;
    if (!one_byte) {
        registers[REG_RDX] &= kept;
    }
    registers[REG_RIP] = reinterpret_cast<greg_t>(code);
}

void on_arithmetic_error(int signal, siginfo_t* info, void* context) {
    const bool forgiven = pthread_getspecific(worker_key()) != nullptr;
    if (forgiven && info->si_code == FPE_INTDIV) {
        skip_division(static_cast<ucontext_t*>(context)->uc_mcontext.gregs);
    } else if (forgiven) {
        // A handler installed since has passed the signal on. The division will now run again.
    } else if (earlier_action.sa_flags & SA_SIGINFO) {
        earlier_action.sa_sigaction(signal, info, context);
    } else if (earlier_action.sa_handler != SIG_DFL && earlier_action.sa_handler != SIG_IGN) {
        earlier_action.sa_handler(signal);
    } else if (earlier_action.sa_handler == SIG_DFL || info->si_code > 0) {
        std::signal(signal, SIG_DFL);
        std::raise(signal);
    }
}

#endif

} // namespace

void install_division_handler() {
#ifdef __x86_64__
    worker_key(); // made now, not in the handler
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    struct sigaction action {};
    sigaction(SIGFPE, nullptr, &action);
    // A handler that came later passes signals on to this one, so going over it would make a loop.
    static bool installed = false;
    if (!std::exchange(installed, true) || action.sa_handler == SIG_DFL) {
        action = {};
        action.sa_sigaction = on_arithmetic_error;
        action.sa_flags = SA_SIGINFO;
        sigaction(SIGFPE, &action, &earlier_action);
    }
#endif
}

void forgive_divisions_on_this_thread() { pthread_setspecific(worker_key(), "kernlet"); }

} // namespace kernlet::platform
