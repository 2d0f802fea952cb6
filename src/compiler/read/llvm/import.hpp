#pragma once

#include "compiler/read/llvm/unit.hpp"
#include "compiler/spirv/module.hpp"
#include "core/program.hpp"
#include "core/sites.hpp"

namespace kernlet::compiler::llvm {

/// The function that takes a pointer for each binding, and runs one thread.
inline constexpr std::string_view entry_symbol = "kernlet_main";

/// Makes a module of one function, for the launches of one form. Every access in it has its guard
/// already. `program` comes with its entry and bindings, and gets what the code needs of a launch.
/// Throws Refusal.
spirv::Module import(const Unit& unit, const Form& form, const Environment& environment,
                     const Checks& checks, const std::string& file, Program& program);

/// The threads of a group that its matmul2d ask for: 0 if there is none, and ~0 if they disagree.
std::uint32_t tile_threads(const Unit& unit);

} // namespace kernlet::compiler::llvm
