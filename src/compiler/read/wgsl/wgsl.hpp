#pragma once

#include "compiler/read/source/preprocess.hpp"
#include "core/program.hpp"

/// WGSL to SPIR-V, through the Rust crate beside this file. Both functions throw CompileError.
namespace kernlet::compiler::wgsl {

/// The names of the compute entry points.
std::vector<std::string> entries(const Preprocessed& source);

struct Compiled {
    std::string entry;
    std::vector<Binding> bindings;
    /// Both are within the device's limits.
    Extent group_size{};
    std::uint64_t group_memory = 0;
    /// SPIR-V 1.3 with the overrides set, whose OpLines are lines of `Preprocessed::text`. It means
    /// what WGSL says, but checks no index and does not zero the workgroup's memory. A pointer that
    /// is passed to a function is always a whole variable of the caller's, or its own parameter.
    std::vector<std::uint32_t> words;
};

Compiled compile(const Preprocessed& source, const KernelOptions& options,
                 const Environment& environment);

} // namespace kernlet::compiler::wgsl
