#include "backends/cpu/compiler.hpp"

#include "backends/common/native.hpp"
#include "compiler/clang.hpp"
#include "core/sites.hpp"
#include "platform/files.hpp"
#include "platform/shared_library.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

namespace kernlet::backend::cpu {
namespace {

namespace fs = std::filesystem;

constexpr const char* common_flags[] = {
#if defined(__x86_64__)
    "--target=x86_64-linux-gnu",
    "-march=native",
#elif defined(__aarch64__)
    // The outlined atomics are only in libgcc.a.
    "--target=aarch64-linux-gnu",
    "-mcpu=native",
    "-mno-outline-atomics",
#else
    "-mcpu=native",
#endif
    "-O3",
    "-fPIC",
    "-fno-plt",
    "-fstack-usage",
    "-w"};

/// Under `debug`. With less optimization the checks would be too slow, and with more, lines vanish.
/// The scheduler would start a slow instruction before the lines above it.
constexpr const char* debugger_flags[] = {"-O1", "-g", "-fno-omit-frame-pointer", "-mllvm",
                                          "-enable-misched=false"};
using compiler::Clang;

bool is_debugged(const compiler::Program& program) {
    return program.sites && program.sites->checks.any();
}

Clang::Words compile_arguments(const compiler::Program& program, const fs::path& source) {
    Clang::Words words;
    const auto add = [&](const auto& flags) {
        words.insert(words.end(), std::begin(flags), std::end(flags));
    };
    add(common_flags);

    if (is_debugged(program)) {
        add(debugger_flags);
    }

    words.insert(words.end(), {"-x", "ir", source});
    return words;
}

Clang::Words link_arguments(const compiler::Program& program, const fs::path& object) {
    Clang::Words words{object, "--no-undefined", "--as-needed"};
    if (!is_debugged(program)) {
        words.emplace_back("--strip-all");
    }
    // Unlinked, a call would get the oldest version of its function, which in libm is the slowest.
    for (const fs::path& library : platform::c_libraries()) {
        words.push_back(library);
    }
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
    const fs::path source = clang.save(program.code, workspace.path / "kernel.ll"),
                   object = workspace.path / "kernel.o", library = workspace.path / "kernel.so";
    auto refusal = clang.compile(compile_arguments(program, source), object, program.entry);
    if (!refusal) {
        refusal = clang.link(link_arguments(program, object), library, program.entry);
    }
    if (refusal) {
        fail_to_compile(program, *refusal);
    }
    return {platform::read_file(library), stack_usage(workspace.path / "kernel.su")};
}

} // namespace kernlet::backend::cpu
