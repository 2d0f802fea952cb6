#include "compiler/stages.hpp"

#include "compiler/flat/print.hpp"
#include "compiler/flat/validate.hpp"
#include "platform/paths.hpp"
#include "platform/process.hpp"

#include <kernlet/error.hpp>

#include <algorithm>
#include <fmt/format.h>
#include <fstream>

namespace kernlet::compiler {

Stages::Stages(std::string file, std::string_view entry) : file_(std::move(file)) {
    const std::filesystem::path parent = platform::to_path(platform::variable("KERNLET_DUMP"));
    if (parent.empty()) {
        return;
    }
    // SPIR-V may call an entry point anything.
    std::string name(entry.substr(0, 64));
    std::ranges::replace_if(
        name, [](unsigned char c) { return !std::isalnum(c); }, '_');
    std::error_code error;
    std::filesystem::create_directories(parent, error);
    for (int number = 1; !error && folder_.empty(); ++number) {
        const std::filesystem::path next = parent / fmt::format("{}-{}", name, number);
        folder_ = std::filesystem::create_directory(next, error) ? next : "";
    }
    if (error) {
        throw ArgumentError(fmt::format("KERNLET_DUMP is '{}', where no folder can be made: {}.",
                                        platform::to_text(parent), error.message()));
    }
}

void Stages::note(std::string_view name, const std::function<std::string()>& text) {
    if (folder_.empty()) {
        return;
    }
    const std::filesystem::path path = folder_ / fmt::format("{:02}-{}", ++count_, name);
    if (!(std::ofstream(path, std::ios::binary) << text() << std::flush)) {
        throw ArgumentError(
            fmt::format("KERNLET_DUMP: cannot write '{}'.", platform::to_text(path)));
    }
}

void Stages::note(std::string_view pass, const flat::Code& code) {
    note(fmt::format("{}.flat", pass), [&] { return flat::print(code); });
    if (const std::string fault = flat::first_fault(code); !fault.empty()) {
        throw CompileError(fmt::format("{}: the shader is valid, but kernlet's pass {} has spoilt "
                                       "it ({}). This is a fault in kernlet.",
                                       file_, pass, fault));
    }
}

} // namespace kernlet::compiler
