#include "platform/threads.hpp"

#include "platform/system.hpp"
#include "platform/windows/api.hpp"

#include <cerrno>

#include <process.h>

namespace kernlet::platform {

std::error_code system::start_thread(Stack stack, std::function<void()>& work,
                                     std::uintptr_t& thread) {
    const auto run = [](void* started) -> unsigned {
        (*static_cast<std::function<void()>*>(started))();
        return 0;
    };
    // A stack that is only reserved must be touched page by page, which kernels do not do.
    thread =
        _beginthreadex(nullptr, unsigned(stack), run, &work,
                       stack == Stack::kernels ? 0 : STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
    return {thread == 0 ? errno : 0, std::generic_category()};
}

void system::join_thread(std::uintptr_t thread) {
    const Handle owned(reinterpret_cast<HANDLE>(thread));
    WaitForSingleObject(owned.get(), INFINITE);
}

// Windows sends no signal to a thread that did not cause it.
void become_worker_thread(const char* name) {
    SetThreadDescription(GetCurrentThread(), widen(name).c_str());
}

} // namespace kernlet::platform
