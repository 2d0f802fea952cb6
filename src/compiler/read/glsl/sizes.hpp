#pragma once

#include "compiler/read/source/preprocess.hpp"

#include <cstddef>

namespace glslang {
class TIntermediate;
}

/// glslang has no limits of its own: a few lines can make it fill the memory.
namespace kernlet::compiler::glsl {

/// Bytes for the syntax tree and the values of its constants.
inline constexpr std::size_t tree_memory = std::size_t{256} << 20;
/// What one SPIR-V instruction can list.
inline constexpr std::size_t constructor_length = 65'532;
/// Elements of the arrays and structs that are copied or compared whole, all places together.
/// glslang may write instructions for each.
inline constexpr std::size_t copied_elements = 250'000;
/// Elements of constant arrays and structs, counted at each use.
inline constexpr std::size_t constant_elements = 10'000'000;
/// In the fixed-size part of a block. glslang's offsets are 32-bit integers.
inline constexpr std::size_t block_numbers = std::size_t{1} << 28;

/// While this lives, glslang throws std::bad_alloc on this thread once it is past `tree_memory`.
class MemoryLimit {
  public:
    MemoryLimit();
    ~MemoryLimit();
    MemoryLimit(const MemoryLimit&) = delete;
    MemoryLimit& operator=(const MemoryLimit&) = delete;
};

/// Throws CompileError for a tree that is past the other limits.
void check_sizes(const glslang::TIntermediate& tree, const Preprocessed& source);

} // namespace kernlet::compiler::glsl
