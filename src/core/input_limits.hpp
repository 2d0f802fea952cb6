#pragma once

#include <cstddef>

/// The most that kernlet reads. Each lies far above real shaders, and below what would exhaust
/// the stack or the memory of a compiler.
namespace kernlet::compiler::input_limits {

/// Bytes in one file, and in the text that the preprocessor makes.
inline constexpr std::size_t source_size = std::size_t{16} << 20;
inline constexpr std::size_t include_depth = 64;
/// How often files are included, repeats counted.
inline constexpr std::size_t inclusions = 10'000;
/// Macros that are being expanded at once.
inline constexpr std::size_t macro_depth = 256;
/// Tokens that all expansions make together, those that are expanded further included.
inline constexpr std::size_t macro_tokens = 4'000'000;
/// Tokens that one macro makes in an `#if`, and characters in that line.
inline constexpr std::size_t condition_size = 4096;
inline constexpr std::size_t bracket_depth = 128;
/// Operators that one value passes through in one expression.
inline constexpr std::size_t expression_depth = 2048;
/// Branches in one chain of `else if`, each of which a compiler nests in the last.
inline constexpr std::size_t else_branches = 1024;
/// In WGSL and GLSL, where naga's time grows with the square of either: the declarations at the
/// top level, and the names and numbers in one function.
inline constexpr std::size_t declarations = 20'000;
inline constexpr std::size_t function_words = 100'000;
/// Of the type of one binding: its levels, and the members of all its structs, repeats counted.
inline constexpr std::size_t type_depth = 64;
inline constexpr std::size_t type_members = 100'000;
/// The levels of any type in SPIR-V.
inline constexpr std::size_t spirv_type_depth = 256;
/// In bytes: a thread's own variables, and on cuda and cpu the constant arrays that are indexed.
inline constexpr std::size_t thread_memory = 256 << 10, msl_thread_memory = 1 << 20;
inline constexpr std::size_t constant_memory = 16 << 20;
/// Every compiler inlines calls. Past so many of SPIR-V's instructions, that may make a shader at
/// most so many times as long.
inline constexpr std::size_t inlined_instructions = 100'000, inlined_growth = 200;
/// On cuda and cpu, the scalar operations of a kernel once its calls are inlined.
inline constexpr std::size_t instructions = 500'000;
/// In MSL: the calls that are open at once, and the instructions that inlining and unrolling read.
inline constexpr std::size_t call_depth = 512, import_steps = 50'000'000;

} // namespace kernlet::compiler::input_limits
