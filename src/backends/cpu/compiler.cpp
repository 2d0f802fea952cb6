#include "backends/cpu/compiler.hpp"

#include "backends/common/native.hpp"
#include "compiler/clang.hpp"
#include "platform/files.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <fstream>

namespace kernlet::backend::cpu {
namespace {

namespace fs = std::filesystem;

/// The code is the same on every system, so it keeps out of what any of them claims.
constexpr const char* common_flags[] = {
#if defined(__x86_64__)
    // Windows writes below the stack pointer.
    "--target=x86_64-linux-gnu",
    "-march=native",
    "-mno-red-zone",
#elif defined(__aarch64__)
    // macOS clears x18, and the outlined atomics are only in libgcc.a.
    "--target=aarch64-linux-gnu",
    "-mcpu=native",
    "-ffixed-x18",
    "-mno-outline-atomics",
#else
#error "kernlet needs x86-64 or 64-bit Arm"
#endif
    "-O3",
    "-fPIC",
    "-fstack-usage",
    "-w"};

/// Under `debug`. With less optimization the checks would be too slow, and with more, lines vanish.
/// The scheduler would start a slow instruction before the lines above it.
constexpr const char* debugger_flags[] = {"-O1", "-g", "-fno-omit-frame-pointer", "-mllvm",
                                          "-enable-misched=false"};
using compiler::Clang;

Clang::Words compile_arguments(const compiler::Program& program, const std::string& source) {
    Clang::Words words(std::begin(common_flags), std::end(common_flags));
    if (program.has_checks()) {
        words.insert(words.end(), std::begin(debugger_flags), std::end(debugger_flags));
    }
    words.insert(words.end(), {"-x", "ir", source});
    return words;
}

/// Adds up the report of -fstack-usage, whose lines are "place:function <tab> bytes <tab> kind".
/// The parts of a long kernel take turns, so only the largest counts.
std::uint64_t stack_usage(const fs::path& file) {
    std::uint64_t total = 0, largest_part = 0;
    std::ifstream report(file);
    for (std::string function, rest;
         std::getline(report, function, '\t') && std::getline(report, rest);) {
        const std::uint64_t bytes = std::strtoull(rest.c_str(), nullptr, 10);
        if (function.substr(function.rfind(':') + 1).starts_with("part")) {
            largest_part = std::max(largest_part, bytes);
        } else {
            total += bytes;
        }
    }
    return total + largest_part;
}

} // namespace

std::string Compiler::identity() const {
    return fmt::format("{} {}", Clang::pinned, fmt::join(common_flags, " "));
}

Compiler::Output Compiler::compile(const compiler::Program& program) const {
    const Clang clang = Clang::find("cpu");
    const platform::TemporaryFolder workspace;
    const std::string source = clang.save(program.code, workspace.path / "kernel.ll");
    const fs::path object = workspace.path / "kernel.o";
    if (const auto refusal =
            clang.compile(compile_arguments(program, source), object, program.entry)) {
        fail_to_compile(program, *refusal);
    }
    return {platform::read_file(object), stack_usage(workspace.path / "kernel.su")};
}

} // namespace kernlet::backend::cpu
