#include "platform/event.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <tuple>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

namespace kernlet::platform {

Event::Event() {
    int ends[2];
    if (pipe(ends) != 0) {
        throw Error(
            fmt::format("Cannot open a file descriptor to wait on: {}", std::strerror(errno)));
    }
    for (const int end : ends) {
        fcntl(end, F_SETFD, FD_CLOEXEC);
        fcntl(end, F_SETFL, O_NONBLOCK);
    }
    handle_ = ends[0];
    writer_ = ends[1];
}

Event::~Event() {
    close(int(handle_));
    close(writer_);
}

const bool Event::has_descriptor = true;

void Event::wait() const {
    pollfd readable{int(handle_), POLLIN, 0};
    while (poll(&readable, 1, -1) < 0 && errno == EINTR) {
    }
}

void Event::set() const { std::ignore = write(writer_, "", 1); }

void Event::clear() const {
    char byte = 0;
    std::ignore = read(int(handle_), &byte, 1);
}

} // namespace kernlet::platform
