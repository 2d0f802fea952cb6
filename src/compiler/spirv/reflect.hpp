#pragma once

#include "compiler/interface.hpp"
#include "compiler/spirv/module.hpp"

namespace kernlet::compiler::spirv {

std::vector<DeclaredConstant> declared_constants(const Module& module);

struct Reflection {
    std::vector<Binding> bindings;
    Extent group_size{};
    /// Without the padding that a driver may add.
    std::uint64_t group_memory = 0;
};

/// `module` has no specialization constants left.
Reflection reflect(const Module& module, Id entry, Language language);

} // namespace kernlet::compiler::spirv
