// Gives each value that may be garbage an execution::Origin, which goes wherever the value goes. In
// group memory and in a thread's arrays it lies in a shadow region. A buffer has a map instead.

#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cpu/carriers.hpp"
#include "compiler/flat/passes/cpu/events.hpp"
#include "compiler/flat/passes/cpu/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

using execution::Origin;
using execution::Use;

Term either(Term a, Term b) {
    return a.constant() == 0 || a.value == b.value ? b : b.constant() == 0 ? a : maximum(a, b);
}

/// The shadow of group memory starts as zeros. Where the language does not zero that memory, it
/// holds each origin plus 1.
bool starts_unwritten(const Region& region, const Sites& sites) {
    return region.kind == Region::Kind::group && sites.checks.uninitialized &&
           !zeroes_variables(sites.language);
}

class Follower final : public Copier {
  public:
    /// `maps` has the region of each buffer's map.
    Follower(const Code& from, Builder& to, Sites& sites, const Carriers& carriers,
             const std::map<std::uint32_t, std::uint32_t>& maps, std::size_t declared)
        : Copier(from, to), sites_(sites), carriers_(carriers), shadows_(maps), declared_(declared),
          grains_(find_grains(from)), origins_(from.nodes.size()), conditions_(from.blocks.size()) {
        for (const std::uint32_t id : find_used_regions(from)) {
            const Region& region = from.regions[id];
            if (carriers.regions[id] && !shadows_.contains(id) && !region.is_staging) {
                shadows_[id] = to.code.regions.size();
                to.code.regions.push_back({.kind = region.kind,
                                           .size = (region.size + 4) * (4 / grains_[id]),
                                           .is_shadow = true});
            }
        }
    }

  private:
    Term none() { return to.uint(0); }
    std::uint32_t site(const std::string& name = {}) {
        std::uint32_t& known = known_sites_[{line_, name}];
        return known != 0 ? known : known = sites_.add(line_, name);
    }
    Term read_here(std::uint32_t source, const std::string& name = {}) {
        return to.uint(source << Origin::site_bits | site(name));
    }

    Term raw_origin(Value value) {
        const Node& node = from[value];
        const bool is_part = node.op == Op::extract;
        const Terms& all = origins_[is_part ? node.in[0] : value];
        return all.empty() ? none() : all[is_part && all.size() > 1 ? node.which : 0];
    }
    /// A variable that stays in a register is read by the first operation that takes it.
    Term as_read(Term origin) {
        const Term is_unread = (!is_zero(origin)) & is_zero(origin & Origin::site_mask);
        return select(is_unread, origin | to.uint(site()), origin);
    }
    Term origin_of(Value value) {
        return carriers_.unread[value] ? as_read(raw_origin(value)) : raw_origin(value);
    }
    Term origin_of(std::span<const Value> values) {
        Term all = none();
        for (const Value value : values) {
            all = either(all, origin_of(value));
        }
        return all;
    }

    void check(Use use, Term guard, Term origin, const std::string& name = {}) {
        if (origin.constant() == 0) {
            return;
        }
        // Surplus threads read what they like. Their stores have guards.
        for (std::uint32_t axis = 0; use != Use::store && axis < 3; ++axis) {
            guard = guard & !less(to.input(last_wanted + axis), to.input(global_id + axis));
        }
        tell(to, sites_,
             {.kind = Sites::Event::Kind::use, .site = site(name), .size = std::uint32_t(use)},
             {guard & !is_zero(origin), convert(Type::u64, origin)});
    }

    /// Loads the shadow of one element of an access, or stores `stored` there.
    Term in_shadow(const Node& node, const Terms& x, std::uint32_t element,
                   std::optional<Term> stored = {}) {
        const Access& access = node.access;
        const std::uint64_t grain = grains_[access.region], scale = 4 / grain;
        Term found = none();
        for (std::uint64_t at = 0; at < access.bytes; at += grain) {
            const std::uint64_t offset = access.offset + std::uint64_t{element} * access.bytes + at;
            Node cell = plain_access(Type::u32,
                                     {shadows_.at(access.region), 4, 4, access.is_volatile,
                                      offset * scale, access.stride * scale},
                                     x[1], stored);
            cell.in[0] = x[0].value;
            cell.in[2] = (x[2] * double(scale)).value;
            const Term one = to.add(std::move(cell));
            found = stored ? found : either(found, one);
        }
        return found;
    }
    /// The same in a buffer's map. A store says that the element is written.
    Term in_map(const Node& node, const Terms& x, std::uint32_t element, bool stores) {
        Access access = node.access;
        access.region = shadows_.at(access.region);
        access.offset += std::uint64_t{element} * access.bytes;
        access.alignment = 1;
        const Type type = access.bytes == 8 ? Type::u64 : Type::u32;
        const Term size = to.add({.op = Op::length,
                                  .type = Type::u64,
                                  .access = {.region = access.region, .stride = 1}});
        Node bytes = plain_access(type, access, x[1],
                                  stores ? std::optional(to.constant(type, 0)) : std::nullopt);
        bytes.in[0] = (x[0] & !is_zero(size)).value;
        bytes.in[2] = x[2].value;
        const Term found = to.add(std::move(bytes));
        // Some of its bytes may be padding, so one that has been written is enough.
        return stores ? found
                      : select(equal(found, to.constant(type, ~0ULL >> (64 - 8 * access.bytes))),
                               read_here(Origin::buffer, from.region_of(node).name), none());
    }

    Term recall_origin(const Node& node, const Terms& x, std::uint32_t element) {
        const Region& region = from.region_of(node);
        if (!shadows_.contains(node.access.region)) {
            return none();
        }
        if (region.kind == Region::Kind::buffer) {
            return in_map(node, x, element, false);
        }
        const Term cell = in_shadow(node, x, element);
        if (starts_unwritten(region, sites_)) {
            return select(is_zero(cell), select(x[0], read_here(Origin::group, region.name), cell),
                          cell - 1);
        }
        return region.kind == Region::Kind::thread ? as_read(cell) : cell;
    }
    void keep_origin(const Node& node, const Terms& x, std::uint32_t element, Term origin) {
        const Region& region = from.region_of(node);
        const bool has_shadow = shadows_.contains(node.access.region);
        if (region.kind < Region::Kind::group) {
            check(Use::store, x[0], origin, region.name);
            has_shadow ? void(in_map(node, x, element, true)) : void();
        } else if (has_shadow) {
            in_shadow(node, x, element, starts_unwritten(region, sites_) ? origin + 1 : origin);
        }
    }

    /// Code that has only words writes a byte as `word = word & mask | byte`.
    Term origin_to_store(const Node& store, Value value) {
        const Node& node = from[value];
        for (std::size_t i = 0; node.in.size() == 2 && i < 2; ++i) {
            const Node& side = from[node.in[i]];
            if (node.op == Op::bit_and && side.op == Op::load &&
                side.access.region == store.access.region) {
                return origin_of(node.in[1 - i]);
            }
            if (node.op == Op::bit_or && side.op == Op::bit_and) {
                return either(origin_to_store(store, node.in[i]), origin_of(node.in[1 - i]));
            }
        }
        return from.region_of(store).kind == Region::Kind::thread ? raw_origin(value)
                                                                  : origin_of(value);
    }

    Terms follow_access(const Node& node, const Terms& x) {
        const Region& region = from.region_of(node);
        const std::span in(node.in);
        if (node.op == Op::prefetch ||
            (region.kind == Region::Kind::buffer && region.binding >= declared_)) {
            return {};
        }
        if (region.kind == Region::Kind::table) {
            return {origin_of(in)};
        }
        check(Use::address, x[0], origin_of(in.subspan(1, 2)), region.name);
        Terms found;
        for (std::uint32_t i = 0; i < node.count; ++i) {
            if (node.op == Op::store) {
                keep_origin(node, x, i, origin_to_store(node, in[3 + i]));
                continue;
            }
            const Term old = node.op == Op::atomic_store ? none() : recall_origin(node, x, i);
            found.push_back(old);
            if (node.op != Op::load && node.op != Op::atomic_load) {
                const bool replaces = node.op != Op::compare_swap &&
                                      (node.combiner == Op::copy || node.combiner == Op::bit_and);
                keep_origin(node, x, i, either(replaces ? none() : old, origin_of(in.subspan(3))));
            }
        }
        return found;
    }

    Term follow_lanes(const Node& node, const Terms& x) {
        const Term own = origin_of(node.in[0]);
        if (node.op != Op::shuffle) {
            return own.constant() == 0 ? own
                                       : to.add({.op = node.op,
                                                 .type = Type::u32,
                                                 .in = values_of({own, none(), x[2]}),
                                                 .combiner = Op::maximum});
        }
        const Term moved = own.constant() ? own : to.add(Op::shuffle, Type::u32, {own, x[1]});
        const Term is_active =
            !is_zero(to.add(Op::ballot, Type::u32, {to.boolean(true)}) >> x[1] & 1);
        const Term missing = sites_.checks.lane
                                 ? read_here(Origin::first_lane) + (x[1] << Origin::site_bits)
                                 : none();
        return either(select(is_active, moved, missing), origin_of(node.in[1]));
    }

    /// A bit-field is set by clearing its bits in a word, which may be garbage until then.
    Term origin_in_logic(const Node& node, std::size_t side) {
        const Node &own = from[node.in[side]], &other = from[node.in[1 - side]];
        const auto is_constant = [&](Value value) { return from[value].op == Op::constant; };
        const bool sets_field =
            node.op == Op::bit_or
                ? own.op == Op::bit_and && std::ranges::any_of(own.in, is_constant)
                : other.op == Op::constant && (other.bits & (other.bits + 1)) != 0;
        const Term origin = origin_of(node.in[side]);
        return sets_field && sites_.language == Language::msl
                   ? select(less(origin, to.uint(Origin::first_variable << Origin::site_bits)),
                            origin, none())
                   : origin;
    }

    /// One operand that is sound may settle the result.
    Term follow_logic(const Node& node, const Terms& x) {
        const Term a = origin_in_logic(node, 0), b = origin_in_logic(node, 1);
        const Term settling = to.constant(node.type, node.op == Op::bit_and ? 0 : ~0ULL);
        return select((is_zero(a) & equal(x[0], settling)) | (is_zero(b) & equal(x[1], settling)),
                      none(), either(a, b));
    }

    Terms follow(const Node& node, const Terms& x) {
        if (has_address(node.op)) {
            return follow_access(node, x);
        }
        const std::span in(node.in);
        switch (node.op) {
        case Op::unwritten: {
            const std::uint32_t name = sites_.add_name(from.regions[node.which].name);
            return {to.uint((Origin::first_variable + (name <= Origin::last_name ? name : 0))
                            << Origin::site_bits)};
        }
        case Op::write_texel:
            check(Use::address, x[0], origin_of(in.subspan(1, 4)), from.region_of(node).name);
            check(Use::store, x[0], origin_of(in.subspan(5)), from.region_of(node).name);
            return {};
        case Op::select:
            return {either(origin_of(in[0]), select(x[0], raw_origin(in[1]), raw_origin(in[2])))};
        case Op::bit_and:
        case Op::bit_or: return {follow_logic(node, x)};
        case Op::shuffle:
        case Op::reduce:
        case Op::scan: return {follow_lanes(node, x)};
        default:
            return node.op == Op::trusted || is_subgroup(node.op) ? Terms() : Terms{origin_of(in)};
        }
    }

    Terms translate(Value value) override {
        const Node& node = from[value];
        const Terms x = operands_of(value);
        if (carriers_.values[value]) {
            // A debugger would stop in this code, much of which does not run.
            line_ = std::exchange(to.line, 0);
            origins_[value] = follow(node, x);
            to.line = line_;
        }
        return node.op == Op::unwritten ? Terms{to.constant(node.type, 0)}
               : node.op == Op::trusted ? x
                                        : copy(value, x);
    }

    void copy_block(BlockId id) override {
        if (labels[id].edges.empty()) {
            return;
        }
        const std::vector<Value>& parameters = from.blocks[id].parameters;
        const Terms passed = place_block(id);
        define_parameters(id, std::span(passed).first(parameters.size()));
        for (std::size_t next = parameters.size(); const Value parameter : parameters) {
            origins_[parameter] = carriers_.values[parameter] ? Terms{passed[next++]} : Terms();
        }
        copy_nodes(id);
        copy_branch(id);
    }

    Terms arguments_of(BlockId id, const Edge& edge) {
        Term chooser = none();
        for (const BlockId branch : carriers_.choosers[edge.to]) {
            chooser = from.dominates(branch, id) ? either(chooser, conditions_[branch]) : chooser;
        }
        Terms all = read(edge.arguments);
        for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
            if (carriers_.values[from.blocks[edge.to].parameters[i]]) {
                all.push_back(either(chooser, raw_origin(edge.arguments[i])));
            }
        }
        return all;
    }

    void copy_branch(BlockId id) override {
        const Block& block = from.blocks[id];
        if (block.barrier) {
            to.barrier(block.is_unseen);
        }
        if (block.edges.size() == 1) {
            to.jump(labels[block.edges[0].to], arguments_of(id, block.edges[0]));
        } else if (block.edges.size() == 2) {
            line_ = std::exchange(to.line, 0);
            conditions_[id] = origin_of(block.condition);
            if (!carriers_.only_chooses[id] && !is_reporting(from, block)) {
                check(Use::branch, to.boolean(true), conditions_[id]);
            }
            to.line = line_;
            const Terms if_true = arguments_of(id, block.edges[0]);
            const Terms if_false = arguments_of(id, block.edges[1]);
            to.branch(read(block.condition), labels[block.edges[0].to], if_true,
                      labels[block.edges[1].to], if_false, block.expected);
        }
    }

    Sites& sites_;
    const Carriers& carriers_;
    /// For a region, its shadow or its map.
    std::map<std::uint32_t, std::uint32_t> shadows_;
    /// The bindings from here on are hidden.
    const std::size_t declared_;
    const std::vector<unsigned> grains_;
    /// For each value, those of its results, or one for all, or none.
    std::vector<Terms> origins_;
    /// For each branch, that of its condition.
    Terms conditions_;
    std::uint32_t line_ = 0;
    std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> known_sites_;
};

/// Adds a binding for the map of each buffer, before those of the reports. Gives their regions.
std::map<std::uint32_t, std::uint32_t> add_maps(Code& code, Program& program,
                                                std::uint32_t declared) {
    std::map<std::uint32_t, std::uint32_t> maps;
    for (const std::uint32_t id : find_used_regions(code)) {
        const std::uint32_t binding = code.regions[id].binding;
        if (code.regions[id].kind != Region::Kind::buffer || binding >= declared ||
            program.bindings[binding].kind == BindingKind::push_constant) {
            continue;
        }
        const std::uint32_t position = declared + maps.size();
        for (Region& region : code.regions) {
            region.binding += region.kind == Region::Kind::buffer && region.binding >= position;
        }
        program.bindings.insert(program.bindings.begin() + position,
                                {.name = "kernlet_map", .writable = true, .overlaps = true});
        program.unwritten_maps[binding] = position;
        maps[id] = code.regions.size();
        code.regions.push_back(
            {.kind = Region::Kind::buffer, .binding = position, .is_shadow = true});
    }
    return maps;
}

} // namespace

void follow_unwritten(Code& code, Program& program, Sites& sites) {
    const std::size_t declared = program.bindings.size() - sites.hidden_bindings();
    std::map<std::uint32_t, std::uint32_t> maps;
    if (sites.checks.uninitialized) {
        maps = add_maps(code, program, declared);
    }
    std::vector<bool> sources(code.regions.size());
    for (std::uint32_t id = 0; id < sources.size(); ++id) {
        const Region& region = code.regions[id];
        sources[id] = maps.contains(id) ||
                      (starts_unwritten(region, sites) && region.name != early_return_mark);
    }
    const Carriers carriers(code, std::move(sources), sites.checks.lane);
    rewrite_with<Follower>(code, sites, carriers, maps, declared);
}

} // namespace kernlet::compiler::flat
