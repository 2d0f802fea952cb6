#pragma once

#include <cstddef>

/// The most that kernlet reads. Each lies far above real shaders, and below what would exhaust
/// the stack or the memory of a compiler.
namespace kernlet::shader::bounds {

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

} // namespace kernlet::shader::bounds
