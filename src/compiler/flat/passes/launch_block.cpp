// Where a launch's arguments lie, and how a kernel reads them.

#include "compiler/flat/copier.hpp"
#include "compiler/flat/facts.hpp"
#include "compiler/flat/passes/passes.hpp"
#include "compiler/type_builder.hpp"
#include "metal_library/contract.hpp"

namespace kernlet::compiler::flat {

void lay_out_launch(Code& code, Program& program, Target target) {
    std::vector<execution::SlotLayout> slots;
    for (const Binding& binding : program.bindings) {
        const bool one_value =
            binding.type && !binding.writable && !is_runtime_sized(*binding.type);
        slots.push_back(!binding.used ? execution::SlotLayout{0, 1, 0}
                        : binding.kind == BindingKind::texture
                            ? execution::SlotLayout{sizeof(execution::Texture), 1, 0}
                        : binding.kind == BindingKind::sampler
                            ? execution::SlotLayout{sizeof(execution::Sampler), 1, 0}
                            : execution::buffer_slot(1, one_value ? binding.type->size : 0));
    }
    for (const Node& node : code.nodes) {
        if (has_address(node.op) && code.region_of(node).kind == Region::Kind::buffer) {
            auto& alignment = slots[code.region_of(node).binding].alignment;
            alignment = std::max<decltype(+alignment)>(
                alignment, target == Target::cuda ? node.access.alignment : node.access.bytes);
        }
    }
    slots.push_back({0, 1, 0});
    execution::place_slots(slots.data(), slots.size());
    for (const auto& [offset, alignment, capacity] : slots) {
        program.slots.push_back({offset, alignment, capacity});
    }
    const Facts facts(code);
    for (Region& region : code.regions) {
        if (region.kind <= Region::Kind::sampler) {
            region.slot = slots[region.binding].offset;
            region.capacity = slots[region.binding].capacity;
        }
        // Other threads' writes show across a barrier or a fence.
        region.is_exclusive =
            region.kind == Region::Kind::buffer &&
            (!region.writable || !(facts.barriers || facts.subgroups || facts.shares_buffers));
    }
}

void read_launch(Code& code, const Program& program, bool are_lengths_short) {
    rewrite(code, [&](Builder& to, const Node& node, const Terms&) -> std::optional<Terms> {
        if (node.op == Op::input && node.which >= group_count && node.which < local_index) {
            const std::size_t first = node.which < last_wanted ? offsetof(execution::Grid, groups)
                                                               : offsetof(execution::Grid, wanted);
            return Terms{to.from_launch(Type::u32, first + node.which % 3 * 4)};
        }
        if (node.op != Op::length) {
            return std::nullopt;
        }
        const Region region = to.code.region_of(node);
        const Term size =
            to.from_launch(Type::u64, region.slot + offsetof(execution::Buffer, size));
        const Term offset = to.constant(Type::u64, node.access.offset);
        const Term count = select(less(size, offset), like(size, 0), size - offset) /
                           to.constant(Type::u64, node.access.stride);
        // Indices have 32 bits, so a longer array counts as the longest that they reach.
        const bool fits =
            are_lengths_short && node.access.stride >= program.slots[region.binding].alignment;
        return Terms{convert(Type::u32, fits ? count : minimum(count, like(count, ~0U)))};
    });
}

} // namespace kernlet::compiler::flat
