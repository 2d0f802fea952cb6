// A lane that is not active may load, but only where its guard holds. It writes no buffer.

#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cpu/lane_operations.hpp"
#include "compiler/flat/passes/cpu/passes.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::flat {
namespace {

/// So many accesses whose lanes may lie anywhere are written out in place, so many in a pattern,
/// and so many that step with the lane. The deepest loops come first, and the rest are calls.
constexpr std::size_t most_inlined_gathers = 24, most_inlined_patterns = 100,
                      most_inlined_steps = 200;

using Offsets = std::vector<std::uint64_t>;

/// A load or a store by the lanes of a vector. Only `index` may differ between them.
struct Move {
    /// For one lane.
    Node node;
    Term index, inner;
    /// What it stores.
    Terms values;

    Builder& code() const { return *index.builder; }
    bool stores() const { return node.op == Op::store; }
    std::uint64_t size() const { return std::uint64_t{node.access.bytes} * node.count; }

    Terms with(Term guard, Term at, const Terms& stored, std::uint64_t step = 0,
               std::uint64_t further = 0) const {
        Node made = node;
        made.in = values_of({guard, at, inner});
        std::ranges::copy(values_of(stored), std::back_inserter(made.in));
        made.access.step = step;
        made.access.offset += further;
        const Terms results = code().add_several(std::move(made));
        return stores() ? Terms() : results;
    }
    Terms values_in(Term position) const {
        Terms own = values;
        std::ranges::transform(own, own.begin(), [&](Term each) { return lane(each, position); });
        return own;
    }
    Terms zeros() const {
        return stores() ? Terms() : Terms(node.count, code().constant(node.type, 0));
    }
    /// `vectors` with what one lane loads at `at`; or that lane's store.
    Terms in_lane(Terms vectors, Term position, Term at, std::uint64_t further = 0) const {
        const Terms own = with(code().boolean(true), at, values_in(position), 0, further);
        for (std::size_t i = 0; i < own.size(); ++i) {
            vectors[i] = with_lane(vectors[i], position, own[i]);
        }
        return vectors;
    }

    /// Every lane, one by one. They lie at `index`, or so many bytes after `first`.
    Terms lane_by_lane(std::optional<Term> first = {}, const Offsets& offsets = {}) const {
        const std::uint32_t lanes = code().code.lanes;
        if (!stores() && node.access.bytes == 4 && (node.count == 2 || node.count == 4) &&
            lanes >= 8 && !node.access.is_volatile) {
            Node made = node;
            made.op = Op::load_lanes;
            made.in = values_of({code().boolean(true), first.value_or(code().uint(0)), inner});
            for (std::uint32_t each = 0; each < lanes; ++each) {
                made.in.push_back((first ? code().constant(Type::u64, offsets[each])
                                         : convert(Type::u64, lane(index, each)) *
                                               code().constant(Type::u64, node.access.stride))
                                      .value);
            }
            return code().add_several(std::move(made));
        }
        Terms vectors = zeros();
        for (std::uint32_t each = 0; each < lanes; ++each) {
            vectors = in_lane(vectors, code().uint(each), first ? *first : lane(index, each),
                              first ? offsets[each] : 0);
        }
        return vectors;
    }

    Terms stepping(Term first, std::uint64_t step) const {
        Offsets offsets;
        while (offsets.size() < code().code.lanes) {
            offsets.push_back(offsets.size() * step);
        }
        return step == size() ? with(code().boolean(true), first, values, step)
                              : lane_by_lane(first, offsets);
    }

    /// Lanes that the compiler cannot foresee often do lie side by side, as with `i % n` and
    /// `min(x + 1, last)`, which costs little to find out.
    Terms unless_neighbours(Term live, const std::function<Terms()>& otherwise) const {
        const std::uint64_t apart = node.access.stride == 1 ? size() : 1;
        if (node.access.stride * apart != size()) {
            return otherwise();
        }
        const Term first = lane(index, 0),
                   offsets = convert(index.type(), ramp(code().uint(0), apart));
        return code().choose(
            all(live & equal(index, first + offsets)), [&] { return stepping(first, size()); },
            otherwise);
    }

    /// The same where the indices are likely to be the first lane's plus these. `spread` differs
    /// between lanes as they do.
    Terms unless_as_foreseen(Term live, Term spread, Offsets foreseen,
                             const std::function<Terms()>& otherwise) const {
        const Term first = lane(index, 0),
                   last = first + code().constant(index.type(), std::ranges::max(foreseen));
        Term added = like(index, 0);
        for (std::uint32_t each = 0; each < foreseen.size(); ++each) {
            added =
                with_lane(added, code().uint(each), code().constant(index.type(), foreseen[each]));
            foreseen[each] *= node.access.stride;
        }
        const Term is_so = all(equal(spread - lane(spread, 0), added));
        return code().choose(
            all(live) & is_so & !less(last, first), [&] { return lane_by_lane(first, foreseen); },
            otherwise, true);
    }

    /// The lanes of a mask, wherever they lie.
    Terms some(Term live) const {
        return unless_neighbours(live, [&] {
            return for_each_lane(live, zeros(), [&](const Terms& vectors, Term position) {
                return in_lane(vectors, position, lane(index, position));
            });
        });
    }
};

class AccessChooser final : public Copier {
  public:
    AccessChooser(const Code& from, Builder& to, Library& library, const Environment& host)
        : Copier(from, to), library_(library), is_vector_(find_vectors(from)), host_(host) {
        std::size_t gathers = 0, patterns = 0, steps = 0;
        for (const Value value : deepest_first(from, [](const Node& node) {
                 return (node.op == Op::gather || node.op == Op::scatter) && !node.access.is_rare;
             })) {
            const Node& node = from[value];
            // One that cannot fail is shorter than any call.
            if (!step_of(node) ? (foresee(node).empty() ? ++gathers <= most_inlined_gathers
                                                        : ++patterns <= most_inlined_patterns)
                               : from.is_constant(node.in[0], 1) || ++steps <= most_inlined_steps) {
                inlined_.insert(value);
            }
        }
    }

  private:
    /// What a value grows by from lane to lane, if that is fixed and small.
    std::optional<std::uint64_t> step_of(Value value) const {
        if (!is_vector_[value]) {
            return 0;
        }
        const bool rises =
            from[value].op == Op::ramp && from[from[value].in[1]].bits <= longest_step;
        return rises ? std::optional(from[from[value].in[1]].bits) : std::nullopt;
    }
    std::optional<std::uint64_t> step_of(const Node& node) const {
        const auto index = step_of(node.in[1]), inner = step_of(node.in[2]);
        return index && inner ? std::optional(*index * node.access.stride + *inner) : std::nullopt;
    }
    Offsets foresee(const Node& node) const {
        return is_vector_[node.in[2]] ? Offsets() : foresee_pattern(from, is_vector_, node.in[1]);
    }
    /// A sum without its terms that are alike in all lanes. Neighbouring accesses share it.
    Term spread_of(Value value, int depth = 6) {
        const Node& node = from[value];
        if (!is_vector_[value]) {
            return to.constant(node.type, 0);
        }
        if (node.op != Op::add || depth == 0) {
            return read(value);
        }
        const Term first = spread_of(node.in[0], depth - 1);
        return first + spread_of(node.in[1], depth - 1);
    }
    Term first_of(Value value) { return read(is_vector_[value] ? from[value].in[0] : value); }

    /// A bool that holds only if this one holds in every lane.
    Term in_every_lane(Value condition, int depth = 4) {
        const Node& node = from[condition];
        if (!is_vector_[condition]) {
            return read(condition);
        }
        if (node.op == Op::bit_and && depth > 0) {
            const Term first = in_every_lane(node.in[0], depth - 1);
            return first & in_every_lane(node.in[1], depth - 1);
        }
        if (node.op == Op::less && from[node.in[0]].op == Op::ramp && !is_vector_[node.in[1]]) {
            const std::uint64_t span = from[from[node.in[0]].in[1]].bits * (from.lanes - 1);
            return less(convert(Type::u64, first_of(node.in[0])) + to.constant(Type::u64, span),
                        convert(Type::u64, read(node.in[1])));
        }
        return all(read(condition));
    }

    Terms translate(Value value) override {
        const Node& node = from[value];
        if (node.op != Op::gather && node.op != Op::scatter) {
            return Copier::translate(value);
        }
        const Terms x = operands_of(value);
        Move move{node, x[1], x[2], {x.begin() + 4, x.end()}};
        move.node.op = node.op == Op::gather ? Op::load : Op::store;
        const Term inside = x[0], active = x[3];
        const auto step = step_of(node);
        if (step == 0) {
            return at_one_place(node, move, inside, active);
        }
        if (!step || !inlined_.contains(value)) {
            return at_any_places(value, with_one_index(node, move), inside, active);
        }
        const Term first = first_of(node.in[1]);
        Move whole = move;
        whole.inner = first_of(node.in[2]);
        const auto apart = [&] { return in_function(with_one_index(node, move), inside & active); };
        const auto in_bounds = [&]() -> Terms {
            if (!move.stores() || active.constant() == 1) {
                return whole.stepping(first, *step);
            }
            // No other thread of the host sees a group's or a thread's memory, so it can be
            // blended.
            if (*step == move.size() && from.region_of(node).kind >= Region::Kind::group) {
                Move old{whole.node, whole.index, whole.inner};
                old.node.op = Op::load;
                old.node.type = move.values[0].type();
                for (std::size_t i = 0; const Term& kept : old.stepping(first, *step)) {
                    whole.values[i] = select(active, move.values[i], kept);
                    ++i;
                }
                // Or LLVM makes a masked store of it, which AMD's processors take slowly.
                whole.node.access.is_volatile |=
                    host_.vector_bytes == 32 && from.region_of(node).kind == Region::Kind::group;
                return whole.stepping(first, *step);
            }
            const bool can_mask =
                *step == move.size() && node.count == 1 && *step >= 4 && host_.vector_bytes >= 32;
            return to.choose(
                in_every_lane(node.in[3]), [&] { return whole.stepping(first, *step); },
                [&] {
                    return can_mask ? whole.with(active, first, whole.values, *step) : apart();
                });
        };
        return to.choose(in_every_lane(node.in[0]), in_bounds, apart, true);
    }

    /// The last lane's store is the one that stays.
    Terms at_one_place(const Node& node, const Move& move, Term inside, Term active) {
        const Term live = lane_bits(inside & active);
        const bool is_safe = !move.stores() && !is_vector_[node.in[0]];
        Terms results = move.with(is_safe ? inside : !is_zero(live), move.index,
                                  move.values_in(highest_bit(live | 1)));
        for (Term& result : results) {
            result = is_safe ? result : select(inside, result, like(result, 0));
        }
        return results;
    }

    Move with_one_index(const Node& node, Move move) {
        if (!is_vector_[node.in[2]]) {
            return move;
        }
        const bool both = is_vector_[node.in[1]];
        const Type type =
            both && from.region_of(node).kind >= Region::Kind::group ? Type::u32 : Type::u64;
        const Term scaled = convert(type, move.index) *
                            to.constant(type, std::exchange(move.node.access.stride, 1));
        move.index = both ? scaled + convert(type, move.inner) : move.inner;
        move.inner = both ? to.uint(0) : scaled;
        return move;
    }

    Terms at_any_places(Value value, const Move& move, Term inside, Term active) {
        const auto apart = [&] { return in_function(move, inside & active); };
        if (!inlined_.contains(value)) {
            return apart();
        }
        if (const Offsets foreseen = foresee(from[value]); !foreseen.empty()) {
            return move.unless_as_foreseen(move.stores() ? inside & active : inside,
                                           spread_of(from[value].in[1]), foreseen, apart);
        }
        if (move.stores()) {
            return move.unless_neighbours(inside & active, apart);
        }
        return move.unless_neighbours(inside, [&] {
            // Before AVX-512, most processors gather no faster than they load lane by lane.
            if (host_.vector_bytes >= 64 && move.node.count == 1 && move.size() >= 4 &&
                !move.node.access.is_volatile) {
                Node gather = move.node;
                gather.op = Op::gather;
                gather.in = values_of({inside, move.index, move.inner, active});
                return Terms{to.add(std::move(gather))};
            }
            return to.choose(
                all(inside), [&] { return move.lane_by_lane(); }, apart, true);
        });
    }

    /// One function serves all accesses of one form, wherever their region starts.
    Terms in_function(const Move& move, Term live) {
        const Access& access = move.node.access;
        const Term start =
            to.code.regions[access.region].kind == Region::Kind::anywhere
                ? to.constant(Type::u64, 0)
                : to.add({.op = Op::start, .type = Type::u64, .access = {access.region}});
        Terms operands{start + convert(Type::u64, move.inner) +
                           to.constant(Type::u64, access.offset),
                       move.index, live};
        operands.insert(operands.end(), move.values.begin(), move.values.end());
        const auto body = [&](const Terms& given) {
            Move own{move.node, given[1], given[0], {given.begin() + 3, given.end()}};
            own.node.access.region = own.code().region(Region::Kind::anywhere, true);
            own.node.access.offset = 0;
            return own.some(given[2]);
        };
        const std::string name = fmt::format(
            "{}_{}x{}_by{}{}",
            move.stores() ? "scatter" : fmt::format("gather_{}", name_of(move.node.type)),
            move.node.count, access.bytes, access.stride, access.is_volatile ? "_volatile" : "");
        const Terms results = library_.call(name, to.boolean(true), operands, body, ~1U);
        return move.stores() ? Terms() : results;
    }

    Library& library_;
    const std::vector<bool> is_vector_;
    const Environment& host_;
    std::set<Value> inlined_;
};

} // namespace

void choose_accesses(Code& code, Library& library, const Environment& host) {
    with_functions(code, [&](Code& each) {
        rewrite_with<AccessChooser>(each, library, host);
        simplify(each);
    });
}

} // namespace kernlet::compiler::flat
