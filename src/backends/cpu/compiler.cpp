#include "backends/cpu/compiler.hpp"

#include "backends/common/native.hpp"
#include "core/sites.hpp"
#include "core/text.hpp"
#include "platform/files.hpp"
#include "platform/process.hpp"

#include <kernlet/error.hpp>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>

namespace kernlet::backend::cpu {
namespace {

namespace fs = std::filesystem;
using platform::find_program;
using platform::read_file;
using platform::variable;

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
    "-fvisibility=hidden", "-ftls-model=local-dynamic", "-shared", "-Wl,-z,defs"};

/// g++ alone turns a division by a known zero into a trap. And when version 12 eliminates partial
/// redundancies, it may build a vector before the value that fills it. Splitting paths would copy a
/// loop's end behind each bounds check, which slows a short loop by a fifth.
constexpr const char* gnu_flags[] = {"-fno-isolate-erroneous-paths-dereference", "-fno-tree-pre",
                                     "-fno-split-paths", "-fpermissive"};

/// Under `debug`. With less optimization the checks would be too slow, and with more, lines vanish.
constexpr const char* debugger_flags[] = {"-O1", "-g", "-fno-omit-frame-pointer"};
/// Otherwise g++ gives a statement that starts with an inlined call no address to stop at.
constexpr const char* gnu_debugger_flag = "-gno-statement-frontiers";
/// The kernel has its own hooks, so the sanitizer's library stays out. The compiler must report
/// the accesses that the source has, and no others.
constexpr const char* sanitizer_flags[] = {"-fsanitize=thread", "-nodefaultlibs", "-lm", "-lc",
                                           "-lgcc"};
constexpr const char* gnu_sanitizer_flags[] = {"--param=tsan-instrument-func-entry-exit=0",
                                               "-fno-tree-loop-im", "-fno-tree-phiprop"};
constexpr const char* clang_sanitizer_flags[] = {"-fno-sanitize-thread-func-entry-exit", "-mllvm",
                                                 "-tsan-instrument-read-before-write"};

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
    for (const std::string& word : command_) {
        if (const fs::path program = find_program(word); !program.empty()) {
            const fs::path real = fs::canonical(program);
            identity_ += concat(real, fs::file_size(real), ' ',
                                fs::last_write_time(real).time_since_epoch().count(), ' ');
            name_ = real.filename();
            gnu_ = name_.find("g++") != name_.npos && name_.find("clang") == name_.npos;
        }
    }
    command_.insert(command_.end(), std::begin(flags), std::end(flags));
    if (gnu_) {
        command_.insert(command_.end(), std::begin(gnu_flags), std::end(gnu_flags));
    }
    identity_ += join(command_, " ");
}

Compiler::Output Compiler::compile(const compiler::Program& program) const {
    const platform::TemporaryFolder workspace;
    const fs::path source = workspace.path / "kernel.cpp", object = workspace.path / "kernel.so";
    if (!(std::ofstream(source, std::ios::binary) << program.code << std::flush)) {
        throw DeviceError(concat("cpu: cannot write ", source, ": ", std::strerror(errno),
                                 ". Set TMPDIR to a folder with room."));
    }
    std::vector<std::string> command = command_;
    const auto add = [&](const auto& words) {
        command.insert(command.end(), std::begin(words), std::end(words));
    };
    command.insert(command.end(), {source, "-o", object});
    if (program.sites && program.sites->checks.any()) {
        add(debugger_flags);
        if (gnu_) {
            command.emplace_back(gnu_debugger_flag);
        }
    } else {
        command.emplace_back("-s");
    }
    if (program.sites && program.sites->needs_sanitizer) {
        add(sanitizer_flags);
        gnu_ ? add(gnu_sanitizer_flags) : add(clang_sanitizer_flags);
    }
    platform::Ending ending = platform::run_program(command, workspace.path);
    // g++ 12's loop optimizer crashes on a rare kernel with many nested loops.
    if (!ending.succeeded &&
        read_file(workspace.path / "log").find("internal compiler error") != std::string::npos) {
        command.emplace_back("-O1");
        ending = platform::run_program(command, workspace.path);
    }
    if (ending.succeeded && fs::exists(object)) {
        return {read_file(object), stack_usage(workspace.path)};
    }
    const std::string log = read_file(workspace.path / "log");
    if (!ending.signal.empty() || log.empty()) {
        throw DeviceError(concat("cpu: ", command_[0], " ended without compiling ", program.entry,
                                 " (", ending.signal.empty() ? "no message" : ending.signal, "). ",
                                 log));
    }
    fail_to_compile(program, log);
}

} // namespace kernlet::backend::cpu
