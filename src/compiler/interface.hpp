#pragma once

#include "core/program.hpp"

/// What WGSL, GLSL and SPIR-V have in common at their edge: bindings, constants and group limits.
/// Errors here are CompileErrors that start with `file`.
namespace kernlet::compiler {

/// The one of `names` that `wanted` means: the only one, if it is empty.
std::string choose_entry(const std::vector<std::string>& names, const std::string& wanted,
                         std::string_view file);

/// Puts declared variables into positional order, one for each slot, and gives each a name.
std::vector<Binding> arrange_bindings(std::vector<Binding> variables, std::string_view file);

/// Appends a binding for each of `elements_of`, in a group of their own. The arrays become unused.
void add_elements(std::vector<Binding>& bindings, const Form& form);

/// Gives `form` a list for each array of bindings, of its length but at most 16.
void add_usual_lists(std::span<const Binding> bindings, Form& form);

/// The number of a group that has no binding yet.
std::uint32_t free_group(std::span<const Binding> bindings);

/// A block of GLSL or SPIR-V that only wraps one member stands for that member.
void unwrap_block(Binding& binding);

/// Fills in a storage texture's format, and refuses one that kernlet lacks if it is used.
void set_format(Binding& binding, std::string_view format, std::string_view file);

struct DeclaredConstant {
    /// It has a name, an id or both.
    std::string name;
    std::optional<std::uint32_t> id;
    Scalar scalar = Scalar::float32;
};

struct SetConstant {
    DeclaredConstant declared;
    double number = 0;
    /// The value as its type stores it, with the sign of an integer extended.
    std::uint64_t bits = 0;
};

/// Finds each given constant by name or id, and checks that its type holds the value.
std::vector<SetConstant> set_constants(const std::vector<DeclaredConstant>& declared,
                                       const KernelOptions& options, std::string_view file);

/// Refuses a group that has more threads or memory than the device allows.
void check_group(const Extent& size, std::uint64_t memory, const Environment& environment,
                 std::string_view file);

/// The sizes of subgroup that the device can promise a group of this size.
std::vector<std::uint32_t> subgroup_sizes_for(const Extent& group_size,
                                              const Environment& environment);

/// Refuses a size that is not among them, unless it is 0.
void check_subgroup_size(std::uint32_t wanted, const Extent& group_size,
                         const Environment& environment, std::string_view file);

} // namespace kernlet::compiler
