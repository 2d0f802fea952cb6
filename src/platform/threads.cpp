#include "platform/threads.hpp"

#include "core/exit_delay.hpp"
#include "platform/pages.hpp"
#include "platform/system.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <exception>

namespace kernlet::platform {

Thread::Thread(Stack stack, std::function<void()> work)
    : work_(std::make_unique<std::function<void()>>(std::move(work))) {
    if (const std::error_code error = system::start_thread(stack, *work_, handle_)) {
        blame_mapping_count();
        throw OutOfMemoryError(fmt::format("cannot start {}, with its {} MiB stack: {}",
                                           stack == Stack::kernels ? "a thread of cpu"
                                                                   : "the shader compiler's thread",
                                           std::size_t(stack) >> 20, error.message()));
    }
}

void Thread::join() const { system::join_thread(handle_); }

void on_large_stack(const std::function<void()>& work) {
    const ExitDelay delay;
    std::exception_ptr failure;
    Thread(Stack::compilers, [&] {
        try {
            work();
        } catch (...) {
            failure = std::current_exception();
        }
    }).join();
    if (failure) {
        std::rethrow_exception(failure);
    }
}

} // namespace kernlet::platform
