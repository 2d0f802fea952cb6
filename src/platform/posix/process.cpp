#include "platform/process.hpp"

#include "platform/pages.hpp"
#include "platform/system.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-redundant-declaration): only glibc declares it
extern "C" char** environ;

namespace kernlet::platform {
namespace {

namespace fs = std::filesystem;

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (std::string& string : strings) {
        pointers.push_back(string.data());
    }
    pointers.push_back(nullptr);
    return pointers;
}

} // namespace

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
}

std::vector<fs::path> system::folders_in(const char* name) {
    std::vector<fs::path> folders;
    std::istringstream list(variable(name));
    for (std::string folder; std::getline(list, folder, ':');) {
        folders.emplace_back(folder);
    }
    return folders;
}

fs::path system::as_program(fs::path name) {
    std::error_code ignored;
    return fs::is_regular_file(name, ignored) && access(name.c_str(), X_OK) == 0 ? std::move(name)
                                                                                 : fs::path();
}

Ending run_program(std::vector<std::string> command, const fs::path& folder) {
    // The log is parsed, so it must be in English.
    std::vector<std::string> environment{"LC_ALL=C", "TMPDIR=" + folder.string()};
    for (char** entry = environ; *entry; ++entry) {
        if (const std::string_view text = *entry;
            !text.starts_with("LC_ALL=") && !text.starts_with("TMPDIR=")) {
            environment.emplace_back(text);
        }
    }
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, (folder / "log").c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    // A compiler that inherits an ignored SIGCHLD cannot wait for its own linker.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    pid_t child = 0;
    const int error = posix_spawn(&child, command[0].c_str(), &files, &attributes,
                                  pointers_to(command).data(), pointers_to(environment).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0) {
        blame_mapping_count();
        throw DeviceError(fmt::format("Cannot start {}: {}.", command[0], std::strerror(error)));
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return {status == 0, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : ""};
}

bool in_forked_children(void (*action)()) { return pthread_atfork(nullptr, nullptr, action) == 0; }

void at_exit(void (*action)()) { std::atexit(action); }

void first_at_exit(void (*action)()) {
    // Only the main thread's thread-local objects go before all static ones.
    struct Hook {
        ~Hook() {
            if (system::is_main_thread()) {
                action();
            }
        }
        void (*action)();
    };
    thread_local const Hook hook{action};
}

} // namespace kernlet::platform
