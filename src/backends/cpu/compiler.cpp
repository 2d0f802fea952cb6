#include "backends/cpu/compiler.hpp"

#include "backends/common/native.hpp"
#include "support/text.hpp"

#include <kernlet/error.hpp>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace kernlet::backend::cpu {
namespace {

namespace fs = std::filesystem;

constexpr const char* flags[] = {
    "-std=c++17", "-O3",
#ifdef __x86_64__
    "-march=native",
#else
    "-mcpu=native",
#endif
    // As on a GPU: pointers may be cast freely, and arithmetic has no side effects.
    "-fno-strict-aliasing", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast",
    "-fsigned-char", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics",
    "-fno-stack-protector", "-fstack-usage", "-w", "-Wno-narrowing", "-pipe", "-fPIC", "-fno-plt",
    "-fvisibility=hidden", "-ftls-model=local-dynamic", "-shared", "-Wl,-z,defs", "-s"};

/// g++ alone turns a division by a known zero into a trap.
constexpr const char* gnu_flags[] = {"-fno-isolate-erroneous-paths-dereference", "-fpermissive"};

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
}

/// The program that `name` starts, or an empty path.
fs::path find_program(const std::string& name) {
    const auto runs = [](const fs::path& path) {
        std::error_code ignored;
        return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
    };
    if (name.find('/') != std::string::npos) {
        return runs(name) ? fs::absolute(name) : fs::path();
    }
    std::istringstream folders(std::getenv("PATH") ? variable("PATH") : "/usr/bin:/bin");
    for (std::string folder; std::getline(folders, folder, ':');) {
        if (const fs::path path = fs::path(folder) / name; runs(path)) {
            return fs::absolute(path);
        }
    }
    return {};
}

std::string read_file(const fs::path& path) {
    return concat(std::ifstream(path, std::ios::binary).rdbuf());
}

/// A private folder for one run of the compiler. Nothing in it is ever executed.
class Workspace {
  public:
    Workspace() {
        for (const std::string& parent :
             std::initializer_list<std::string>{variable("TMPDIR"), "/tmp", "/dev/shm"}) {
            std::string pattern = parent + "/kernlet-XXXXXX";
            if (!parent.empty() && mkdtemp(pattern.data())) {
                path = fs::absolute(pattern);
                return;
            }
        }
        throw DeviceError("cpu: the compiler needs a folder to write in, but /tmp and /dev/shm are "
                          "not writable. Set TMPDIR to a folder that is.");
    }
    Workspace(const Workspace&) = delete;
    Workspace& operator=(const Workspace&) = delete;
    ~Workspace() {
        std::error_code ignored;
        fs::remove_all(path, ignored);
    }

    fs::path path;
};

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (std::string& string : strings) {
        pointers.push_back(string.data());
    }
    pointers.push_back(nullptr);
    return pointers;
}

/// Runs a command with `folder` for its temporary files and "log" there for its output. Returns
/// its status, which is 0 too where the process has told the system to discard those.
int run(std::vector<std::string> command, const fs::path& folder) {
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
                                     O_WRONLY | O_CREAT, 0600);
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
        throw DeviceError(
            concat("cpu: cannot start ", command[0], ": ", std::strerror(error), "."));
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
}

/// Adds up the reports of -fstack-usage, whose lines are "function <tab> bytes <tab> kind".
std::uint64_t stack_usage(const fs::path& folder) {
    std::uint64_t total = 0;
    for (const fs::path& file : fs::directory_iterator(folder)) {
        if (file.extension() != ".su") {
            continue;
        }
        std::ifstream report(file);
        for (std::string function, rest;
             std::getline(report, function, '\t') && std::getline(report, rest);) {
            total += std::strtoull(rest.c_str(), nullptr, 10);
        }
    }
    return total;
}

} // namespace

Compiler Compiler::find() {
    const char* const advice = "Install one, such as the package clang (best for MSL) or g++";
    // As for make, CXX may have several words: "ccache g++".
    std::istringstream words(variable("CXX"));
    std::vector<std::string> command(std::istream_iterator<std::string>(words), {});
    if (const fs::path whole = find_program(words.str()); !whole.empty()) {
        return Compiler({whole});
    }
    if (!command.empty()) {
        command[0] = find_program(command[0]);
        if (command[0].empty()) {
            throw DeviceError(concat("cpu needs a C++ compiler, but CXX is '", words.str(),
                                     "', which is no program here. ", advice, ", and unset CXX."));
        }
        return Compiler(command);
    }
    for (const char* name : {"clang++", "g++"}) {
        if (const fs::path path = find_program(name); !path.empty()) {
            return Compiler({path});
        }
    }
    throw DeviceError(concat("cpu needs a C++ compiler, but PATH has neither clang++ nor g++. ",
                             advice, ", or name one in CXX."));
}

Compiler::Compiler(std::vector<std::string> command) : command_(std::move(command)) {
    bool gnu = false;
    for (const std::string& word : command_) {
        if (const fs::path program = find_program(word); !program.empty()) {
            const fs::path real = fs::canonical(program);
            identity_ += concat(real, fs::file_size(real), ' ',
                                fs::last_write_time(real).time_since_epoch().count(), ' ');
            const std::string name = real.filename();
            gnu = name.find("g++") != std::string::npos && name.find("clang") == std::string::npos;
        }
    }
    command_.insert(command_.end(), std::begin(flags), std::end(flags));
    if (gnu) {
        command_.insert(command_.end(), std::begin(gnu_flags), std::end(gnu_flags));
    }
    identity_ += join(command_, " ");
}

Compiler::Output Compiler::compile(const shader::Program& program) const {
    const Workspace workspace;
    const fs::path source = workspace.path / "kernel.cpp", object = workspace.path / "kernel.so";
    if (!(std::ofstream(source, std::ios::binary) << program.code << std::flush)) {
        throw DeviceError(concat("cpu: cannot write ", source, ": ", std::strerror(errno),
                                 ". Set TMPDIR to a folder with room."));
    }
    std::vector<std::string> command = command_;
    command.insert(command.end(), {source, "-o", object});
    const int status = run(command, workspace.path);
    if (status == 0 && fs::exists(object)) {
        return {read_file(object), stack_usage(workspace.path)};
    }
    const std::string log = read_file(workspace.path / "log");
    if (WIFSIGNALED(status) || log.empty()) {
        throw DeviceError(
            concat("cpu: ", command_[0], " ended without compiling ", program.entry, " (",
                   WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "no message", "). ", log));
    }
    fail_to_compile(program, log);
}

} // namespace kernlet::backend::cpu
