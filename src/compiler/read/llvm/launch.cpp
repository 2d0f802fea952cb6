// The intrinsics that tell a thread where it is, and what the form of its launch fixes.

#include "compiler/read/llvm/importer.hpp"
#include "compiler/spirv/passes/passes.hpp"
#include "core/extent.hpp"

namespace kernlet::compiler::llvm {
namespace {

using spirv::literal;

/// Reads a variable once, where the thread starts.
Id read_at_start(Importer& self, Id variable, std::uint32_t axis) {
    Draft& draft = self.draft;
    const Draft::Detour start(draft, 0);
    const Id whole = draft.reuse({spv::OpLoad, variable}, false, [&] {
        return draft.add(spv::OpLoad, self.module.pointee_of(variable), {variable});
    });
    return axis == none ? whole
                        : draft.pure(spv::OpCompositeExtract, draft.word, {whole, literal(axis)});
}

Id below(Importer& self, Id value, std::uint64_t end) {
    self.draft[value].range = {0, std::int64_t(end) - 1};
    return end == 1 ? self.draft.uint(0) : value;
}

/// A buffer's or a texture's, whose form then depends on it.
Id argument_number(Importer& self, const Pointer& argument) {
    Draft& draft = self.draft;
    Id number = draft.uint(0);
    for (const std::uint32_t id : argument.regions()) {
        if (const Region& region = self.regions[id]; region.binding != none && !region.is_null) {
            self.program.bindings[region.binding].is_examined = true;
            number = draft.select(
                draft.compare(spv::OpIEqual, self.region_number(argument), draft.uint(id)),
                draft.uint(self.form.arguments[region.binding].number), number);
        }
    }
    return number;
}

} // namespace

std::uint64_t constant_in(Importer& self, const Intrinsic& call, std::size_t argument) {
    const auto known = self.draft.known(call[argument]);
    if (!known) {
        self.refuse("an argument of this call must be known at compile time");
    }
    return *known;
}

Id read_builtin(Importer& self, spv::BuiltIn which, std::uint32_t axis) {
    const Id word = self.draft.word;
    const Draft::Detour start(self.draft, 0);
    const Id variable = self.draft.reuse({spv::OpVariable, which}, false, [&] {
        return self.module.builtin(which, axis == none ? word : self.module.vector_type(word, 3));
    });
    return read_at_start(self, variable, axis);
}

std::optional<Id> call_about_launch(Importer& self, const Intrinsic& call) {
    Draft& draft = self.draft;
    const std::string_view name = call.name;
    const auto axis = [&] { return std::uint32_t(constant_in(self, call, 0) % 3); };
    if (name == "global_id") {
        return read_builtin(self, spv::BuiltInGlobalInvocationId, axis());
    }
    if (name == "grid_size") {
        const Id whole =
            draft.with(spv::OpIMul, read_builtin(self, spv::BuiltInNumWorkgroups, axis()),
                       self.form.group_size[axis()]);
        const Id last = read_at_start(self, passes::last_wanted_thread(self.module), axis());
        self.program.reads_wanted = true;
        return draft.select(draft.compare(spv::OpULessThan, last, whole),
                            draft.with(spv::OpIAdd, last, 1), whole);
    }
    if (name == "is_partial") {
        return draft.truth(self.form.is_partial[axis()]);
    }
    if (name == "has_one_row" || name == "has_tensor_cores") {
        return draft.truth(name == "has_one_row" ? self.has_one_row : self.has_tensor_cores);
    }
    if (name == "is_cpu") {
        return draft.truth(self.environment.target == Target::cpu);
    }
    if (name == "argument_number") {
        return argument_number(self, call.pointer(0));
    }
    const Extent size = self.program.group_size.value();
    const Id value =
        name == "group_size"    ? draft.uint(self.form.group_size[axis()])
        : name == "group_id"    ? read_builtin(self, spv::BuiltInWorkgroupId, axis())
        : name == "group_count" ? read_builtin(self, spv::BuiltInNumWorkgroups, axis())
        : name == "local_id"
            ? below(self, read_builtin(self, spv::BuiltInLocalInvocationId, axis()), size[axis()])
        : name == "local_index"
            ? below(self, read_builtin(self, spv::BuiltInLocalInvocationIndex), volume(size))
            : 0;
    self.program.knows_of_groups |= value != 0;
    return value != 0 ? std::optional(value) : std::nullopt;
}

} // namespace kernlet::compiler::llvm
