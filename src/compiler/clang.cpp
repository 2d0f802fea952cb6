#include "compiler/clang.hpp"

#include "compiler/packages.hpp"
#include "platform/files.hpp"
#include "platform/paths.hpp"
#include "platform/process.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

namespace kernlet::compiler {
namespace {

namespace fs = std::filesystem;

/// The first that reads `splat` in LLVM IR.
constexpr int oldest_clang = 18;

std::string how_to_get_clang() {
    return fmt::format(
        "Run pip install {}, or set KERNLET_CLANG to a clang of version {} or later.",
        Clang::pinned, oldest_clang);
}

/// What a log says of a tool's end.
struct Verdict {
    bool has_error = false, crashed = false;
    /// The signal that ended a program which the tool had started, if one did.
    std::string signal;
};

Verdict verdict_of(const std::string& log) {
    constexpr std::string_view label = ": error: ", ended = "unable to execute command: ";
    Verdict verdict;
    std::istringstream lines(log);
    for (std::string line; std::getline(lines, line);) {
        verdict.has_error |= line.find("error: ") != line.npos;
        verdict.crashed |= line.starts_with("PLEASE submit a bug report");
        // The driver's own lines start with its name, and those about the source with a place.
        if (const std::size_t at = line.find(label);
            at != line.npos && line.find_first_of(": ") == at) {
            const std::string message = line.substr(at + label.size());
            verdict.crashed |= message.starts_with("clang frontend command failed");
            if (message.starts_with(ended)) {
                verdict.signal = message.substr(ended.size());
            }
        }
    }
    return verdict;
}

} // namespace

Clang Clang::find(std::string user) {
    if (const std::string name = platform::variable("KERNLET_CLANG"); !name.empty()) {
        if (const fs::path program = platform::find_program(platform::to_path(name));
            !program.empty()) {
            return {program, Origin::variable, std::move(user)};
        }
        throw DeviceError(fmt::format("{}: KERNLET_CLANG is '{}', which is no program here. Unset "
                                      "it, or set it to a clang of version {} or later.",
                                      user, name, oldest_clang));
    }
    for (const fs::path& folder : package_folders()) {
        if (const fs::path zig = platform::find_program(folder / "ziglang/zig"); !zig.empty()) {
            return {zig, Origin::package, std::move(user)};
        }
    }
    if (const fs::path program = platform::find_program("clang"); !program.empty()) {
        return {program, Origin::path, std::move(user)};
    }
    throw DeviceError(user + " needs clang to compile a kernel, and found none. " +
                      how_to_get_clang());
}

Clang::Clang(const fs::path& program, Origin origin, std::string user)
    : program_(platform::to_text(program)), origin_(origin),
      is_zig_(platform::to_text(program.filename()).starts_with("zig")), user_(std::move(user)) {}

std::string Clang::save(std::string_view text, const fs::path& file) const {
    if (!(std::ofstream(file, std::ios::binary) << text << std::flush)) {
        throw DeviceError(
            fmt::format("{}: cannot write \"{}\": {}. Set TMPDIR to a folder with room.", user_,
                        platform::to_text(file), std::strerror(errno)));
    }
    return platform::to_text(file);
}

std::string Clang::read_text(const fs::path& file) {
    std::string text = platform::read_file(file);
    std::erase(text, '\r');
    return text;
}

Clang::Words Clang::driver() const { return is_zig_ ? Words{program_, "clang"} : Words{program_}; }

std::optional<std::string> Clang::compile(const Words& arguments, const fs::path& output,
                                          std::string_view entry) const {
    Words command = driver();
    // A clang that is too old fails on this option, so only a failure need ask for the version.
    command.insert(command.end(), {"-gen-reproducer=off", "-c"});
    command.insert(command.end(), arguments.begin(), arguments.end());
    command.insert(command.end(), {"-o", platform::to_text(output)});
    const fs::path folder = output.parent_path();
    const platform::Ending ending = platform::run_program(std::move(command), folder);
    if (ending.succeeded && fs::exists(output)) {
        return std::nullopt;
    }
    std::string log = read_text(folder / "log");
    const Verdict verdict = verdict_of(log);
    const std::string& signal = ending.signal.empty() ? verdict.signal : ending.signal;
    if (signal.starts_with("Killed") || signal.starts_with("Terminated")) {
        throw DeviceError(fmt::format("{}: {} was killed while it compiled {}. If memory ran out, "
                                      "free some or make the kernel smaller.",
                                      user_, program_, entry));
    }
    if (verdict.crashed || !signal.empty()) {
        throw DeviceError(fmt::format("{}: {} crashed while it compiled {}{}. Set KERNLET_CLANG to "
                                      "another clang, or simplify the kernel.",
                                      user_, program_, entry,
                                      signal.empty() ? "" : " (" + signal + ")"));
    }
    if (origin_ != Origin::package) {
        check_version(folder);
    }
    if (!verdict.has_error) {
        const std::string first_line = log.substr(0, log.find('\n'));
        throw DeviceError(fmt::format("{}: {} ended without compiling {} ({}).", user_, program_,
                                      entry, first_line.empty() ? "no message" : first_line));
    }
    return log;
}

void Clang::check_version(const fs::path& folder) const {
    Words command = driver();
    command.emplace_back("--version");
    platform::run_program(std::move(command), folder);
    const std::string text = platform::read_file(folder / "log");
    constexpr std::string_view label = "clang version ";
    const std::size_t at = text.find(label);
    const long version = at == text.npos ? 0 : std::strtol(&text[at + label.size()], nullptr, 10);
    if (version >= oldest_clang) {
        return;
    }
    const std::string fault =
        version == 0 ? "no clang" : fmt::format("clang {}, which is too old", version);
    if (origin_ == Origin::variable) {
        throw DeviceError(
            fmt::format("{}: KERNLET_CLANG names {}, and that is {}. Unset it, or set "
                        "it to a clang of version {} or later.",
                        user_, program_, fault, oldest_clang));
    }
    throw DeviceError(fmt::format("{}: {} is {}. {}", user_, program_, fault, how_to_get_clang()));
}

} // namespace kernlet::compiler
