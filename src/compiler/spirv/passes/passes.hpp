#pragma once

#include "compiler/interface.hpp"
#include "compiler/spirv/module.hpp"
#include "core/sites.hpp"

/// Changes to a SPIR-V module, each written once for all languages. passes.cpp lists them in order.
namespace kernlet::compiler::passes {

using spirv::Module;

/// Brings a module with no specialization constants to what its target takes.
/// `program` has its language, entry, bindings and group size.
void run_passes(Module& module, Program& program, Sites& sites, const KernelOptions& options,
                const Environment& environment);

/// Makes ordinary constants of the specialization constants, with these values or their defaults.
void specialize(Module& module, const std::vector<SetConstant>& constants);

/// Removes the other entry points, and the functions and variables that `entry` does not reach.
void keep_entry(Module& module, const std::string& entry);

/// Throws CompileError if calls that call each other make a short shader a very long one.
void check_inlined_length(const Module& module);

/// Replaces the instructions of extensions that SPIR-V's own can express, such as rotations.
void use_core_instructions(Module& module);

/// Makes 64-bit integers of buffer addresses. Each access through one looks it up in the device's
/// execution::AddressTable, which becomes a binding, and is guarded by what it finds there. Only
/// that access has a pointer: the one member of a struct at the device's own address.
void lower_addresses(Module& module, Program& program, const Checks& checks);

/// Gives each element of an array of bindings a variable of its own, and chooses among them by
/// branches. So it needs no feature of a driver, and any index is safe. It needs `add_elements`.
void split_binding_arrays(Module& module, const Program& program, const Checks& checks);

/// Declares a storage buffer of `length` elements that the user does not pass, as the last binding.
spirv::Id add_hidden_buffer(Module& module, Program& program, std::string name, spirv::Id element,
                            std::uint32_t length, bool writable);

/// Makes signed remainders of divisions, since Vulkan leaves those of negative numbers undefined.
void expand_remainders(Module& module);

/// Gives each pointer that steps through group memory the stride of its array. Its own counts only
/// in a block, but not every driver keeps to that.
void match_group_strides(Module& module, Target target);

/// Throws CompileError if a thread's own variables are past `limit` bytes.
void check_thread_memory(const Module& module, std::uint64_t limit);

/// Copies a function for each kind of pointer that it is called with. Afterwards a pointer
/// parameter is a whole variable of the thread's own, a texture, a sampler or a variable pointer.
void specialize_pointer_parameters(Module& module);

/// Sets Binding::measured. It comes just before `check_bounds`, which asks for lengths itself.
void note_measured_arrays(const Module& module, Program& program);

/// Guards each access whose indices may lie outside an array, a vector or a matrix. It needs
/// `specialize_pointer_parameters`. `add_reports` reads each guard as a conjunction of
/// `OpULessThan index, length`.
void check_bounds(Module& module);

/// Guards each read of a texel, and each atomic operation on one. Vulkan itself drops stray writes.
void check_texel_bounds(Module& module);

/// Gives each of a thread's own variables that has no initial value the value zero, and with
/// `of_group` each of its group's.
void zero_variables(Module& module, bool of_group);

/// Has a group's threads zero its variables together: `all` of them, or those that ask for it.
void zero_group_memory(Module& module, const Extent& group_size, bool all);

/// A private uvec3 with the last position on each axis that the launch asked for. It starts with
/// every bit set, and the back end stores the real value.
spirv::Id last_wanted_thread(Module& module);
/// That variable if the module has it, else 0.
spirv::Id find_last_wanted_thread(const Module& module);
/// A private bool that says whether the launch asked for this thread.
spirv::Id is_wanted_thread(Module& module);

/// Whether a kernel reads a built-in value other than its global id, or has a barrier, group memory
/// or a subgroup operation. It needs `use_core_instructions`, and no pass that adds one of those.
bool knows_of_groups(const Module& module);

/// Keeps surplus threads from writing a buffer or a texture. They end at once, unless the others
/// may need them. The group has more than one thread.
void silence_surplus_threads(Module& module, const Extent& group_size);

/// Keeps NVIDIA's compilers from counting the rounds of the loops that they would miscount, and
/// Mesa's, which such a count can crash. It comes before `check_bounds`, whose comparisons end no
/// loop.
void hide_wrapping_counters(Module& module);

/// NVIDIA's Vulkan driver miscompiles what it takes for a saturating sum of 64 bits, in a kernel
/// that also divides such numbers. This keeps it from finding one.
void hide_wide_sums(Module& module);

/// Gives `ldexp` an exponent of 32 bits, the only size that Mesa's compiler takes.
void widen_exponents(Module& module);

/// Makes each float32 constant that is a signalling NaN from its bits, which may be packed data.
/// NVIDIA's Vulkan driver sets the quiet bit of such a constant.
void keep_signalling_nans(Module& module);

/// In Vulkan's memory model a barrier orders only the accesses that are marked as shared. This
/// marks those of group memory, and with `buffers` those of writable buffers and textures.
void share_accesses(Module& module, bool buffers);

/// Keeps the bools of group memory as integers, since NVIDIA's Vulkan driver loses them otherwise.
/// Also drops the offsets and strides of its types, which Vulkan forbids and naga writes.
void simplify_group_types(Module& module);

/// Puts a fence after each step of a reduction in group memory that has no barriers. That is a
/// race, but a common one, and within a subgroup it works unless a compiler reorders the accesses.
void fence_lockstep_reductions(Module& module);

/// Makes 16-bit integers of bfloat16, which few Vulkan drivers have.
void keep_bfloat16_in_integers(Module& module);

/// Makes each reduction over clusters from guarded ones over the subgroup, which has up to `lanes`.
void split_clusters(Module& module, std::uint32_t lanes);

/// Mends naga's query of a storage image's layers, and asks for an image's levels and first size
/// once, where its function starts.
void tidy_size_queries(Module& module);

/// Turns guards into branches, which leaves plain SPIR-V.
void expand_guards(Module& module, const Features& features);

} // namespace kernlet::compiler::passes
