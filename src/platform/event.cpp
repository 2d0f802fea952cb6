#include "platform/event.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <cstring>

#include <sys/eventfd.h>
#include <unistd.h>

namespace kernlet::platform {

Event::Event() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (descriptor_ < 0) {
        throw Error(
            fmt::format("Cannot open a file descriptor to wait on: {}", std::strerror(errno)));
    }
}

Event::~Event() { close(descriptor_); }

void Event::set() const { eventfd_write(descriptor_, 1); }

void Event::clear() const {
    eventfd_t count = 0;
    eventfd_read(descriptor_, &count);
}

} // namespace kernlet::platform
