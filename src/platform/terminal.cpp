#include "platform/terminal.hpp"

#include <iostream>

#include <unistd.h>

namespace kernlet::platform {

StatusLine::StatusLine() : on_terminal_(isatty(STDERR_FILENO) == 1) {}

void StatusLine::show(std::string_view text) const {
    if (on_terminal_) {
        std::cerr << "\r\x1b[K" << text << std::flush;
    }
}

} // namespace kernlet::platform
