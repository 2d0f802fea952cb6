#include "platform/event.hpp"

#include "platform/windows/api.hpp"

namespace kernlet::platform {

Event::Event()
    : handle_(reinterpret_cast<std::intptr_t>(CreateEventW(nullptr, TRUE, FALSE, nullptr))) {
    if (handle_ == 0) {
        throw Error("Cannot make an event to wait on: " + last_error());
    }
}

Event::~Event() { CloseHandle(HANDLE(handle_)); }

const bool Event::has_descriptor = false;

void Event::wait() const { WaitForSingleObject(HANDLE(handle_), INFINITE); }

void Event::set() const { SetEvent(HANDLE(handle_)); }

void Event::clear() const { ResetEvent(HANDLE(handle_)); }

} // namespace kernlet::platform
