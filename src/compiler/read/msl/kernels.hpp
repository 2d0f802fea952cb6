#pragma once

#include "compiler/read/msl/constants.hpp"
#include "compiler/read/msl/msl.hpp"

namespace kernlet::compiler::msl {

/// An entry point: a kernel function, or an instantiation of a kernel template.
struct Kernel {
    std::string name;
    const Declaration* declaration = nullptr;
};

std::vector<Kernel> find_kernels(const Module& module);
/// The source with an instantiation added, if `entry` is such as `f<float, 4>` and none of
/// `kernels`.
std::optional<Preprocessed> with_instantiation(const Module& module,
                                               const std::vector<Kernel>& kernels,
                                               const std::string& entry);
/// The one called `entry`, or the only one if that is empty. Throws CompileError.
Kernel choose_kernel(const Module& module, const std::vector<Kernel>& kernels,
                     const std::string& entry);
/// The function that names a kernel's parameters: itself, or the template that it instantiates.
const Declaration& definition_of(const Module& module, const Kernel& kernel);

/// Where one parameter of a kernel gets its value.
struct Parameter {
    enum class Source : std::uint8_t {
        binding,
        builtin,
        /// A function constant turns it off.
        nothing,
    };

    Source source = Source::binding;
    /// An index into Signature::bindings.
    std::size_t binding = none;
    std::string_view builtin;
};

struct Signature {
    std::vector<Parameter> parameters;
    /// In positional order. What only the compiler knows is missing.
    std::vector<Binding> bindings;
};

Signature read_signature(const Module& module, const Declaration& definition, Constants& constants);

/// The attribute on these tokens that asks for a built-in value, or null.
const Attribute* builtin_attribute(const Tokens& tokens, Range range);

} // namespace kernlet::compiler::msl
