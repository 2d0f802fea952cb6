#include "platform/event.hpp"

#include "platform/windows/api.hpp"

namespace kernlet::platform {

Event::Event()
    : reader_(reinterpret_cast<std::intptr_t>(CreateEventW(nullptr, TRUE, FALSE, nullptr))),
      writer_(reader_) {
    if (reader_ == 0) {
        throw Error("Cannot make an event to wait on: " + last_error());
    }
}

Event::~Event() { CloseHandle(HANDLE(reader_)); }

const bool Event::has_descriptor = false;

void Event::wait() const { WaitForSingleObject(HANDLE(reader_), INFINITE); }

void Event::set() const { SetEvent(HANDLE(writer_)); }

void Event::clear() const { ResetEvent(HANDLE(reader_)); }

} // namespace kernlet::platform
