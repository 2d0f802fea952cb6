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
Shader load(const Words& words, const std::string& file, const KernelOptions& options,
            const Environment& environment);

} // namespace kernlet::compiler::spirv
