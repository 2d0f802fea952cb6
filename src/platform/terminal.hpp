#pragma once

#include <string_view>

namespace kernlet::platform {

/// One line on stderr that is overwritten, and at last erased. It shows only on a terminal.
class StatusLine {
  public:
    StatusLine();
    StatusLine(const StatusLine&) = delete;
    StatusLine& operator=(const StatusLine&) = delete;
    ~StatusLine() { show(""); }

    void show(std::string_view text);

  private:
    bool on_terminal_;
    std::size_t shown_ = 0;
};

} // namespace kernlet::platform
