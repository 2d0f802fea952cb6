#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace kernlet::platform {

/// An environment variable's value; empty if it is not set.
std::string variable(const char* name);

/// The program that `name` starts, or an empty path.
std::filesystem::path find_program(const std::string& name);

struct Ending {
    /// Also true where this process has told the system to discard its children's statuses.
    bool succeeded = false;
    /// The name of the signal that ended it, if one did.
    std::string signal;
};

/// Runs a command with `folder` for its temporary files, and "log" there for its output.
Ending run_program(std::vector<std::string> command, const std::filesystem::path& folder);

/// Has `action` run in the child of every later fork. Says whether it will.
bool in_forked_children(void (*action)());

/// Makes `exit` end the process before it comes to the handlers that are registered by now.
void skip_earlier_exit_handlers();

} // namespace kernlet::platform
