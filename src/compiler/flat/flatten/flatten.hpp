#pragma once

#include "compiler/flat/code.hpp"
#include "compiler/spirv/module.hpp"
#include "core/program.hpp"
#include "core/sites.hpp"

namespace kernlet::compiler::flat {

/// Inlines every call of a module that the passes are done with, and takes its vectors, matrices,
/// structs and pointers apart. Throws CompileError for an instruction that only Vulkan runs.
/// With `checks`, it keeps what a debugger and the checker of cpu need.
Code flatten(const spirv::Module& module, const Program& program, Target target,
             const Checks& checks = {});

/// The bits of each scalar that an instruction gives, whose operands are constants.
std::vector<std::uint64_t> evaluate(const spirv::Module& module,
                                    const spirv::Instruction& instruction);

} // namespace kernlet::compiler::flat
