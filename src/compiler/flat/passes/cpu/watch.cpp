#include "compiler/debugging.hpp"
#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cpu/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

using Event = Sites::Event;
using Kind = Event::Kind;

Sites::Strides strides_of(const compiler::Type& type) {
    if (type.kind != compiler::Type::Kind::array) {
        return {};
    }
    return {type.stride,
            type.element->kind == compiler::Type::Kind::array ? type.element->stride : 0};
}

Kind kind_of(const Node& node) {
    return node.op == Op::load                                        ? Kind::read
           : node.op == Op::store                                     ? Kind::write
           : node.op == Op::atomic_load                               ? Kind::atomic_read
           : node.op != Op::compare_swap && node.combiner == Op::copy ? Kind::atomic_store
                                                                      : Kind::atomic_write;
}

class Watcher final : public Copier {
  public:
    Watcher(const Code& from, Builder& to, const Program& program, Sites& sites)
        : Copier(from, to), sites_(sites), has_lanes_(Facts(from).subgroups) {
        if (!sites.checks.race && !sites.checks.uninitialized) {
            return;
        }
        const std::size_t declared = program.bindings.size() - sites.hidden_bindings();
        for (const std::uint32_t id : find_used_regions(from)) {
            const Region& region = from.regions[id];
            const bool buffer =
                region.kind == Region::Kind::buffer && region.writable && region.binding < declared;
            if (buffer || (region.kind == Region::Kind::group && !region.is_staging &&
                           region.name != early_return_mark)) {
                variables_[id] = {
                    .name = sites.add_name(region.name.empty() ? "(unnamed)" : region.name),
                    .strides = buffer ? strides_of(*program.bindings[region.binding].type)
                                      : sites.group_strides[region.name],
                    .in_buffer = buffer};
            }
        }
    }

  private:
    void tell(const Event& event, Terms operands = {}) {
        operands.resize(std::max<std::size_t>(operands.size(), 1), to.boolean(true));
        operands.insert(operands.begin() + 1, to.input(local_index));
        operands.resize(5, to.constant(Type::u64, 0));
        to.add({.op = Op::watch,
                .in = values_of(operands),
                .which = std::uint32_t(sites_.events.size())});
        sites_.events.push_back(event);
    }
    Term active_bits() {
        return convert(Type::u64,
                       has_lanes_ ? to.add(Op::ballot, Type::u32, {to.boolean(true)}) : to.uint(0));
    }
    std::uint32_t site_of(const Node& node) {
        std::uint32_t& site = line_sites_[node.line];
        return site != 0 ? site : site = sites_.add(node.line);
    }

    void begin() override { tell({Kind::begin}); }

    void copy_branch(BlockId id) override {
        const Block& block = from.blocks[id];
        if (block.edges.empty()) {
            return tell({Kind::end});
        }
        if (!block.barrier || block.is_unseen) {
            return Copier::copy_branch(id);
        }
        // Two barriers differ even on one line, as in two calls of one function.
        tell({Kind::arrive, sites_.add(block.line)}, {to.boolean(true), active_bits()});
        to.barrier();
        tell({Kind::leave});
        follow(id, block.edges[0]);
    }

    /// The checker compares what each thread writes with what the last one wrote. So it makes each
    /// store itself, while the lanes take turns.
    void touch(const Node& node, const Terms& x) {
        const Access& access = node.access;
        Event event = variables_[access.region];
        event.kind = kind_of(node);
        event.site = site_of(node);
        event.size = access.bytes * (node.op == Op::store ? 1 : node.count);
        const Term start = to.add({.op = Op::start, .type = Type::u64, .access = {access.region}});
        const Term offset = convert(Type::u64, x[1]) * to.constant(Type::u64, access.stride) +
                            convert(Type::u64, x[2]) + to.constant(Type::u64, access.offset);
        if (node.op != Op::store) {
            return tell(event, {x[0], like(start, 0), start, offset});
        }
        for (std::uint32_t i = 0; i < node.count; ++i) {
            const Term value = x[3 + i];
            const Term bits =
                value.type() == Type::boolean
                    ? select(value, to.uint(255), to.uint(0))
                    : bitcast(width_of(value.type()) == 64 ? Type::u64 : Type::u32, value);
            tell(event, {x[0], convert(Type::u64, bits), start, offset + i * access.bytes});
        }
    }

    Terms translate(Value value) override {
        const Node& node = from[value];
        const Terms x = operands_of(value);
        if (has_address(node.op) && variables_.contains(node.access.region)) {
            touch(node, x);
        } else if (node.op == Op::store && from.region_of(node).name == early_return_mark) {
            tell({Kind::early_return});
            return {};
        } else if (node.op == Op::shuffle && sites_.checks.lane) {
            tell({Kind::shuffle, site_of(node)},
                 {to.boolean(true), convert(Type::u64, x[1]) << 32 | active_bits()});
        } else if (node.op == Op::lane_barrier || is_matrix(node.op)) {
            tell({Kind::meet_in_subgroup});
        } else if (node.op == Op::device_fence) {
            tell({Kind::fence});
        }
        return copy(value, x);
    }

    Sites& sites_;
    const bool has_lanes_;
    /// For each region that threads can race for, what its events have in common.
    std::map<std::uint32_t, Event> variables_;
    std::map<std::uint32_t, std::uint32_t> line_sites_;
};

} // namespace

void watch_threads(Code& code, const Program& program, Sites& sites) {
    rewrite_with<Watcher>(code, program, sites);
}

} // namespace kernlet::compiler::flat
