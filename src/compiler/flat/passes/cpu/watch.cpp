#include "compiler/debugging.hpp"
#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cpu/events.hpp"
#include "compiler/flat/passes/cpu/passes.hpp"
#include "compiler/flat/passes/cpu/protocol.hpp"

#include <bit>

namespace kernlet::compiler::flat {
namespace {

using execution::Memory;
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
    return node.op == Op::load || node.op == Op::read_texel           ? Kind::read
           : node.op == Op::store || node.op == Op::write_texel       ? Kind::write
           : node.op == Op::atomic_load                               ? Kind::atomic_read
           : node.op != Op::compare_swap && node.combiner == Op::copy ? Kind::atomic_store
                                                                      : Kind::atomic_write;
}

Term bits_of(Term value) {
    Builder& code = *value.builder;
    return value.type() == Type::boolean
               ? select(value, code.uint(255), code.uint(0))
               : bitcast(width_of(value.type()) == 64 ? Type::u64 : Type::u32, value);
}

class Watcher final : public Copier {
  public:
    Watcher(const Code& from, Builder& to, const Program& program, Sites& sites, bool has_lanes)
        : Copier(from, to), sites_(sites), has_lanes_(has_lanes), protocol_(from) {
        if (!sites.checks.race) {
            return;
        }
        const std::vector<unsigned> grains = find_grains(from);
        for (const std::uint32_t id : find_used_regions(from)) {
            note_variable(id, program, grains[id]);
        }
        sites.hands_on = std::ranges::count(from.nodes, Op::device_fence, &Node::op) != 0 &&
                         std::ranges::any_of(from.nodes, [&](const Node& node) {
                             return is_atomic(node.op) && variables_.contains(node.access.region) &&
                                    from.region_of(node).kind != Region::Kind::group;
                         });
    }

  private:
    void note_variable(std::uint32_t id, const Program& program, unsigned grain) {
        const Region& region = from.regions[id];
        if (!region.writable || region.is_staging || region.is_shadow ||
            region.name == early_return_mark) {
            return;
        }
        Event event;
        if (region.kind == Region::Kind::buffer &&
            region.binding < program.bindings.size() - sites_.hidden_bindings()) {
            event.strides = strides_of(*program.bindings[region.binding].type);
        } else if (region.kind == Region::Kind::texture) {
            event.memory = Memory::texture;
            event.slot = region.slot;
        } else if (region.kind == Region::Kind::group) {
            event.memory = Memory::group;
            event.strides = sites_.group_strides[region.name];
            event.shift = std::countr_zero(grain);
            event.first_cell = sites_.group_cells;
            sites_.group_cells += (region.size + grain - 1) / grain;
        } else if (region.kind != Region::Kind::anywhere) {
            return;
        }
        event.name =
            sites_.add_name(region.kind == Region::Kind::anywhere ? std::string(pointer_name)
                            : region.name.empty()                 ? "(unnamed)"
                                                                  : region.name);
        variables_[id] = event;
    }

    Term active_bits() {
        return convert(Type::u64,
                       has_lanes_ ? to.add(Op::ballot, Type::u32, {to.boolean(true)}) : to.uint(0));
    }
    /// The rounds of an unrolled loop share their sites.
    std::uint32_t site_of(BlockId block, std::uint32_t line, Op op, std::uint32_t region = 0) {
        std::uint32_t& site = known_sites_[{from.blocks[block].call, line, op, region}];
        return site != 0 ? site : site = sites_.add(line);
    }
    Event event_of(Value value) {
        const Node& node = from[value];
        Event event = variables_[node.access.region];
        event.kind = kind_of(node);
        event.site = site_of(node.block, node.line, node.op, node.access.region);
        event.role = role_of(value);
        return event;
    }
    Term start_of(const Node& node) {
        return from.region_of(node).kind == Region::Kind::anywhere
                   ? to.constant(Type::u64, 0)
                   : to.add({.op = Op::start, .type = Type::u64, .access = {node.access.region}});
    }

    void begin() override { tell(to, sites_, {Kind::begin}); }

    void copy_branch(BlockId id) override {
        const Block& block = from.blocks[id];
        if (block.edges.empty()) {
            return tell(to, sites_, {Kind::end});
        }
        if (!block.barrier || block.is_unseen) {
            return Copier::copy_branch(id);
        }
        // Two barriers differ even on one line, as in two calls of one function.
        const std::uint32_t position = site_of(id, block.line, Op::meet);
        tell(to, sites_,
             {.kind = Kind::arrive, .site = sites_.add(block.line), .position = position},
             {to.boolean(true), active_bits()});
        to.barrier();
        tell(to, sites_, {Kind::leave});
        follow(id, block.edges[0]);
    }

    Event::Role role_of(Value value) const {
        const Node& node = from[value];
        if (!is_atomic(node.op)) {
            return protocol_.is_informed(value) ? Event::Role::informed : Event::Role::none;
        }
        if (node.op == Op::atomic && (node.combiner == Op::add || node.combiner == Op::subtract)) {
            return Event::Role::counts;
        }
        const auto takes = [&](const Node& user) {
            return std::ranges::count(user.in, value) != 0;
        };
        const bool is_plain =
            sites_.language == Language::wgsl &&
            (node.op == Op::atomic_load
                 ? !protocol_.polls(value)
                 : kind_of(node) == Kind::atomic_store && std::ranges::none_of(from.nodes, takes));
        return is_plain && !protocol_.is_informed(value) ? Event::Role::takes_as_settled
                                                         : Event::Role::none;
    }

    void touch(Value value, const Terms& x) {
        const Node& node = from[value];
        const Access& access = node.access;
        Event event = event_of(value);
        event.size = access.bytes * (node.op == Op::store ? 1 : node.count);
        // HLSL has no atomic load, and waits on coherent memory.
        if (node.op == Op::load && access.is_volatile && event.memory == Memory::buffer &&
            protocol_.polls(value)) {
            event.kind = Kind::atomic_read;
        }
        const Term start = start_of(node);
        const Term offset = convert(Type::u64, x[1]) * to.constant(Type::u64, access.stride) +
                            convert(Type::u64, x[2]) + to.constant(Type::u64, access.offset);
        if (node.op != Op::store) {
            return tell(to, sites_, event, {x[0], like(start, 0), start, offset});
        }
        for (std::uint32_t i = 0; i < node.count; ++i) {
            tell(to, sites_, event,
                 {x[0], convert(Type::u64, bits_of(x[3 + i])), start, offset + i * access.bytes});
        }
    }

    void touch_texel(Value value, const Terms& x) {
        const Node& node = from[value];
        const Term offset = to.add({.op = Op::texel_offset,
                                    .type = Type::u64,
                                    .in = values_of({x.begin(), x.begin() + 5}),
                                    .access = node.access});
        Term hash = to.uint(0);
        for (const Term channel : std::span(x).subspan(5)) {
            hash = (hash ^ hash >> 15) * 0x2c1b3c6d + bits_of(channel);
        }
        const Term place = convert(Type::u64, (x[1] & 0xFFFF) | x[2] << 16);
        tell(to, sites_, event_of(value),
             {x[0] & !equal(offset, like(offset, -1)), place << 32 | convert(Type::u64, hash),
              start_of(node), offset});
    }

    Terms translate(Value value) override {
        const Node& node = from[value];
        const Terms x = operands_of(value);
        const bool is_watched = names_region(node.op) && variables_.contains(node.access.region);
        met_ = is_watched ? no_block : met_;
        if (is_watched && has_address(node.op) && node.op != Op::prefetch) {
            touch(value, x);
        } else if (is_watched && (node.op == Op::read_texel || node.op == Op::write_texel)) {
            touch_texel(value, x);
        } else if (node.op == Op::store && from.region_of(node).name == early_return_mark) {
            tell(to, sites_, {Kind::early_return});
            return {};
        } else if (node.op == Op::lane_barrier || is_matrix(node.op)) {
            tell(to, sites_, {Kind::meet_in_subgroup});
        } else if (node.op >= Op::shuffle && node.op <= Op::scan && !variables_.empty()) {
            if (std::exchange(met_, node.block) != node.block) {
                tell(to, sites_, {Kind::exchange});
            }
        } else if (node.op == Op::device_fence || node.op == Op::group_fence) {
            tell(to, sites_, {.kind = Kind::fence, .size = node.which},
                 {to.boolean(true), to.constant(Type::u64, node.op == Op::device_fence)});
        }
        return copy(value, x);
    }

    Sites& sites_;
    const bool has_lanes_;
    const Protocol protocol_;
    /// The block whose lanes have met last, if no watched access has come since.
    BlockId met_ = no_block;
    /// For each region that threads can race for, what its events have in common.
    std::map<std::uint32_t, Event> variables_;
    std::map<std::tuple<std::uint32_t, std::uint32_t, Op, std::uint32_t>, std::uint32_t>
        known_sites_;
};

} // namespace

void watch_threads(Code& code, const Program& program, Sites& sites, bool has_lanes) {
    rewrite_with<Watcher>(code, program, sites, has_lanes);
}

} // namespace kernlet::compiler::flat
