#pragma once

#include "compiler/spirv/module.hpp"
#include "core/program.hpp"

namespace kernlet::compiler::spirv {

std::vector<std::string> entries(const Source& source);

/// A module with its constants set, and its entry point's name, bindings and group size.
struct Shader {
    Module module;
    Program program;
};

/// Checks a module against Vulkan's rules and the device, and reflects it. Throws CompileError.
/// `language` is what it was compiled from. `rename` may change its names first.
Shader load(const Words& words, Language language, const std::string& file,
            const KernelOptions& options, const Environment& environment,
            void (*rename)(Module&) = nullptr);

} // namespace kernlet::compiler::spirv
