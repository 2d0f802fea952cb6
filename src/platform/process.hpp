#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace kernlet::platform {

/// An environment variable's value; empty if it is not set.
std::string variable(const char* name);

/// The program that `name` starts, or an empty path. It is never a script for Windows' shell.
std::filesystem::path find_program(const std::filesystem::path& name);

struct Ending {
    /// Also true where this process has told the system to discard its children's statuses.
    bool succeeded = false;
    /// The name of the signal or the fault that ended it, if one did.
    std::string signal;
};

/// Runs a command with `folder` as TMPDIR, and "log" there for its output.
Ending run_program(std::vector<std::string> command, const std::filesystem::path& folder);

/// Has `action` run in the child of every later fork. Says whether it will.
bool in_forked_children(void (*action)());

/// Makes `exit` end the process before it comes to the handlers that are registered by now.
void skip_earlier_exit_handlers();

/// Has `action` run at exit while the other threads still do, and before earlier handlers.
void at_exit(void (*action)());
/// The same, but also before the static objects that are made later are destroyed. Call it once,
/// as the library loads.
void first_at_exit(void (*action)());

} // namespace kernlet::platform
