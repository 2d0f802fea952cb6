#include "platform/terminal.hpp"

#include "platform/system.hpp"

#include <iomanip>
#include <iostream>

namespace kernlet::platform {

StatusLine::StatusLine() : on_terminal_(system::is_error_stream_a_terminal()) {}

void StatusLine::show(std::string_view text) {
    // With spaces, since Windows' console may take no escape sequences.
    if (on_terminal_) {
        std::cerr << '\r' << std::setw(int(shown_)) << "" << '\r' << text << std::flush;
        shown_ = text.size();
    }
}

} // namespace kernlet::platform
