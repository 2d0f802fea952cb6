#pragma once

#include "compiler/spirv/module.hpp"

/// What SPIRV-Tools does for kernlet. Drivers do not validate, and crash.
namespace kernlet::compiler::spirv {

/// A module's words in the host's byte order. Throws CompileError for other bytes.
Words words_of(std::string_view bytes, std::string_view file);

/// Whether a module declares 64-bit numbers or 16-bit integers.
bool has_unusual_numbers(const Words& words);

/// Throws CompileError for a type past the limits. The validator visits each member of a type as
/// often as it occurs, so a few lines could keep it busy for years. The words need not be valid.
void check_type_sizes(const Words& words, std::string_view file);

/// Why Vulkan forbids this module, in one line; nothing if it is valid.
std::optional<std::string> first_fault(const Words& words, bool scalar_layout);

/// A module as text, with its names in place of numbers.
std::string disassemble(const Words& words);

/// As the specification spells it.
std::string opcode_name(spv::Op op);
std::string capability_name(std::uint32_t capability);

} // namespace kernlet::compiler::spirv
