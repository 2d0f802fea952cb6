// Where a launch's arguments lie, and how a kernel reads them.

#include "compiler/flat/copier.hpp"
#include "compiler/flat/facts.hpp"
#include "compiler/flat/passes/passes.hpp"
#include "compiler/type_builder.hpp"
#include "core/execution.hpp"
#include "core/round_up.hpp"

namespace kernlet::compiler::flat {

namespace {

/// Each slot comes with its own size in `offset`, and leaves with its place. The last is empty.
void place_slots(std::vector<Slot>& slots) {
    // CUDA takes 4 KiB of parameters. Values get what the slots leave.
    std::int64_t room = 4096 - sizeof(execution::Grid);
    for (const Slot& slot : slots) {
        room -= round_up(slot.offset, 16);
    }
    for (std::uint64_t offset = sizeof(execution::Grid); Slot & slot : slots) {
        const auto padded = std::int64_t(round_up(slot.capacity, 16));
        slot.capacity = padded <= room ? slot.capacity : 0;
        room -= slot.capacity != 0 ? padded : 0;
        offset += round_up(std::exchange(slot.offset, offset) + slot.capacity, 16);
    }
}

} // namespace

bool may_lie_in_launch(const Binding& binding) {
    return binding.type && !binding.writable && !binding.overlaps &&
           !is_runtime_sized(*binding.type) && binding.type->size <= 1024;
}

void lay_out_launch(Code& code, Program& program, Target target) {
    std::vector<Slot>& slots = program.slots;
    for (const Binding& binding : program.bindings) {
        slots.push_back(!binding.used ? Slot{}
                        : binding.kind == BindingKind::texture
                            ? Slot{sizeof(execution::Texture), 16}
                        : binding.kind == BindingKind::sampler
                            ? Slot{sizeof(execution::Sampler)}
                            : Slot{sizeof(execution::Buffer), 1,
                                   may_lie_in_launch(binding) ? binding.type->size : 0});
    }
    for (const Node& node : code.nodes) {
        if (has_address(node.op) && code.region_of(node).kind == Region::Kind::buffer) {
            std::uint64_t& alignment = slots[code.region_of(node).binding].alignment;
            alignment = std::max<std::uint64_t>(
                alignment, target == Target::cuda ? node.access.alignment : node.access.bytes);
        }
    }
    slots.emplace_back();
    place_slots(slots);
    const Facts facts(code);
    for (Region& region : code.regions) {
        if (region.kind <= Region::Kind::sampler) {
            region.slot = slots[region.binding].offset;
            region.capacity = slots[region.binding].capacity;
        }
        // Other threads' writes show across a barrier or a fence.
        region.is_exclusive =
            region.kind == Region::Kind::buffer && !program.bindings[region.binding].overlaps &&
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
        if (node.type == Type::u64) {
            return Terms{count};
        }
        // Indices have 32 bits, so a longer array counts as the longest that they reach.
        const bool fits =
            program.language == Language::msl ||
            (are_lengths_short && node.access.stride >= program.slots[region.binding].alignment);
        return Terms{convert(Type::u32, fits ? count : minimum(count, like(count, ~0U)))};
    });
}

} // namespace kernlet::compiler::flat
