// A loop is written on the guess that nothing changes in it, and again until the guess holds. It is
// unrolled instead where that keeps an array out of memory, where the source asks for it, or where
// it is short and a GPU's driver cannot count its rounds.

#include <algorithm>
#include <numeric>

#include "compiler/read/llvm/importer.hpp"

namespace kernlet::compiler::llvm {

struct Importer::Plan {
    /// A cell that changes from round to round.
    struct Carried {
        std::uint32_t size = 0;
        Kind kind = Kind::integer;
        /// As in Facts, of all its values.
        unsigned zeros = 64;
        std::uint32_t depends = 0;
        /// Whether its highest bit may be set.
        bool may_be_negative = false;
        /// A pointer moves by multiples of `unit`, and may lead into other regions than at first.
        std::uint64_t unit = 0;
        std::set<std::uint32_t> regions{};
    };

    /// By the position of their variable, and by their offset.
    std::map<std::pair<std::uint32_t, std::uint64_t>, Carried> carried;
    std::set<std::uint32_t> in_memory;
    bool unrolls = false, may_be_short = true;
};

namespace {

constexpr std::size_t most_unrolled_rounds = 256, most_unrolled_length = 40'000;
/// Each round that may be the last nests the next.
constexpr std::size_t most_doubtful_rounds = 32;
/// What a `#pragma unroll` alone is worth.
constexpr std::size_t most_asked_length = 4000, most_short_length = 1000;

/// Thrown to the loop at this depth.
struct Unroll {
    std::size_t depth;
};

class Loop {
  public:
    Loop(Importer& self, Frame& frame, std::uint32_t first, Importer::Plan& plan)
        : self_(self), draft_(self.draft), frame_(frame), first_(first),
          last_(frame.function.blocks[first].loop_end), plan_(plan), depth_(self.loops.size()) {
        self.join(std::exchange(frame.waiting[first], {}));
        entry_ = {{draft_.current}, std::move(self.state)};
        checkpoint_ = draft_.checkpoint();
    }

    /// Whether only ranges show that it has a first round, as in `for (i = lane; i < 256; i +=
    /// 32)`.
    bool has_hidden_count() {
        start();
        const std::size_t before = draft_.foreseen;
        const std::uint32_t outer = std::exchange(frame_.farthest_untaken, 0);
        self_.run_block(frame_, first_, {{{draft_.current}, std::move(self_.state)}});
        return std::exchange(frame_.farthest_untaken, outer) > last_ && draft_.foreseen > before;
    }

    /// Says whether it could.
    bool unroll(std::size_t room) {
        start();
        frame_.waiting[first_].push_back({{draft_.current}, std::move(self_.state)});
        for (std::size_t rounds = 0, doubtful = 0; !frame_.waiting[first_].empty(); ++rounds) {
            const std::size_t exits = count_exits();
            const std::uint32_t outer = std::exchange(frame_.farthest_untaken, 0);
            self_.run_block(frame_, first_, std::exchange(frame_.waiting[first_], {}));
            end_round();
            const bool is_counted = std::exchange(frame_.farthest_untaken, outer) > last_;
            doubtful += count_exits() > exits;
            if (!frame_.waiting[first_].empty() &&
                (!is_counted || rounds == most_unrolled_rounds || doubtful > most_doubtful_rounds ||
                 draft_.length() > checkpoint_.length + room)) {
                return false;
            }
        }
        return true;
    }

    /// Says whether the guess has held. If not, the plan has a better one.
    bool roll(bool may_unroll) {
        start();
        self_.loops.push_back({may_unroll});
        const Id first_value = self_.module.new_id();
        std::vector<Slot> slots = enter();
        const std::uint32_t header = draft_.current;
        const State before = self_.state;
        const std::pair escaped(self_.escaped.size(), self_.has_addresses);
        self_.run_block(frame_, first_, {{{header}, std::move(self_.state)}});
        const Assumption goes_on(*this, first_value);
        end_round();
        self_.loops.pop_back();
        if (frame_.waiting[first_].empty()) {
            return true;
        }
        self_.first_unsealed = draft_.blocks.size();
        self_.join(std::exchange(frame_.waiting[first_], {}));
        bool holds = !has_other_changes(before);
        for (Slot& slot : slots) {
            holds &= carry(slot);
        }
        draft_.blocks[draft_.current].targets[0] = header;
        draft_.blocks[header].loop_end = draft_.current;
        self_.first_unsealed = draft_.blocks.size();
        return holds && escaped == std::pair(self_.escaped.size(), self_.has_addresses);
    }

  private:
    using Carried = Importer::Plan::Carried;
    /// A carried cell in one attempt.
    struct Slot {
        std::uint32_t position;
        std::uint64_t offset;
        Carried& carried;
        Value first{};
        /// For a number, or for a pointer's steps and its region.
        Id variable = 0, which = 0;
    };

    /// For its lifetime a counter has the range that the loop's first test leaves it.
    class Assumption {
      public:
        Assumption(const Loop& loop, Id first_value) : draft_(loop.draft_), first_(first_value) {
            const auto is_tested = [&](const Edge& each) {
                return each.way.block == draft_.current;
            };
            std::vector<Edge> inside;
            for (std::uint32_t id = loop.first_; id <= loop.last_; ++id) {
                std::ranges::copy(loop.frame_.waiting[id], std::back_inserter(inside));
            }
            if (inside.size() != 1 || !is_tested(inside[0]) ||
                draft_.blocks[draft_.current].condition < first_) {
                return;
            }
            Id test = draft_.blocks[draft_.current].condition;
            // What the loop has computed so far may be met again, and get a narrower range.
            for (Id value = first_; value < draft_.end(); ++value) {
                before_.push_back(draft_[value]);
            }
            const bool is_negated = draft_[test].op == spv::OpLogicalNot;
            test = is_negated ? draft_[test].operands[0] : test;
            const bool holds = (inside[0].way.side == 0) != is_negated,
                       is_signed = draft_[test].op == spv::OpSLessThan;
            const Id counter = draft_[test].operands[holds ? 0 : 1],
                     limit = draft_[test].operands[holds ? 1 : 0];
            if ((is_signed || draft_[test].op == spv::OpULessThan) && counter > first_ &&
                draft_[counter].op == spv::OpLoad && draft_[counter].type == draft_.word) {
                const auto range_of = [&](Id value) {
                    return is_signed ? draft_.signed_range(value) : draft_.unsigned_range(value);
                };
                const Range own = range_of(counter);
                draft_[counter].range = {
                    own.low, std::clamp(range_of(limit).high - int{holds}, own.low, own.high)};
            }
        }
        Assumption(const Assumption&) = delete;
        Assumption& operator=(const Assumption&) = delete;
        ~Assumption() {
            for (Id value = first_; const Facts& facts : before_) {
                draft_[value++] = facts;
            }
        }

      private:
        Draft& draft_;
        const Id first_;
        std::vector<Facts> before_;
    };

    /// Takes back any earlier attempt.
    void start() {
        draft_.roll_back(checkpoint_);
        for (std::vector<Edge>& edges : frame_.waiting) {
            std::erase_if(edges,
                          [&](const Edge& each) { return each.way.block >= checkpoint_.blocks; });
        }
        self_.state = entry_.state;
        self_.stack.resize(entry_.state.size());
        self_.loops.resize(depth_);
        self_.depth = call_depth_;
        self_.path = path_;
        draft_.call = call_;
        self_.first_unsealed = checkpoint_.blocks;
        draft_.open(std::array{entry_.way});
    }

    std::size_t count_exits() const {
        return std::transform_reduce(frame_.waiting.begin() + last_ + 1, frame_.waiting.end(),
                                     std::size_t{0}, std::plus(),
                                     [](const auto& edges) { return edges.size(); });
    }

    /// Runs the blocks after the first.
    void end_round() {
        self_.run_blocks(frame_, first_ + 1, last_);
        // What a round has declared ends with it.
        for (std::size_t position = frame_.base;
             const Variable& variable : frame_.function.variables) {
            for (Edge& edge : frame_.waiting[first_]) {
                if (variable.first >= first_ && variable.last <= last_) {
                    edge.state[position] = entry_.state[position];
                }
            }
            ++position;
        }
    }

    static const Cells& cells_of(const std::shared_ptr<Object>& object) {
        static const Cells no_cells;
        return object ? object->cells : no_cells;
    }

    Value value_of(const Slot& slot) {
        return self_.read(cells_of(self_.state[slot.position]), slot.offset, slot.carried.size,
                          slot.carried.kind);
    }

    Id variable_with(Id value) {
        const Id variable = draft_.new_variable(draft_[value].type);
        draft_.add(spv::OpStore, 0, {variable, value});
        return variable;
    }

    Id recall(Id variable, const Carried& carried, unsigned bits, unsigned zeros = 0) {
        Facts facts = draft_.anything(self_.module.pointee_of(variable));
        facts.range.high = bits < 32 ? (1 << bits) - 1 : facts.range.high;
        if (carried.kind == Kind::integer && !carried.may_be_negative) {
            facts.range = {0, std::int64_t(~0ULL >> (65 - bits))};
        }
        facts.zeros = zeros;
        facts.depends = carried.depends | 1U << std::min<std::size_t>(depth_, 31);
        return draft_.recall(variable, facts);
    }

    /// Goes on in the loop's first block, with the state that any round may find.
    std::vector<Slot> enter() {
        for (const std::uint32_t position : plan_.in_memory) {
            self_.spill(self_.state, position);
        }
        std::vector<Slot> slots;
        for (auto& [place, carried] : plan_.carried) {
            const auto& object = self_.state[place.first];
            if (object && object->is_in_memory) {
                continue;
            }
            Slot& slot = slots.emplace_back(Slot{place.first, place.second, carried});
            slot.first = value_of(slot);
            if (carried.kind != Kind::pointer) {
                note(carried, slot.first.id);
                slot.variable = variable_with(slot.first.id);
                continue;
            }
            slot.variable = variable_with(draft_.constant(draft_.wide, 0));
            slot.which = variable_with(self_.region_number(*slot.first.pointer));
        }
        draft_.cut();
        for (const Slot& slot : slots) {
            const Carried& carried = slot.carried;
            self_.write(self_.object_to_change(slot.position).cells,
                        {slot.offset, carried.size, carried.kind,
                         carried.kind == Kind::pointer
                             ? Value(moving_pointer(slot))
                             : recall(slot.variable, carried, 8 * carried.size, carried.zeros)});
        }
        return slots;
    }

    Pointer moving_pointer(const Slot& slot) {
        Pointer pointer = *slot.first.pointer;
        pointer.subscripts.clear();
        pointer.extent = 0;
        pointer.offset.add(recall(slot.variable, slot.carried, 64), slot.carried.unit);
        if (!slot.carried.regions.empty()) {
            pointer.candidates = pointer.regions();
            pointer.candidates.merge(std::set(slot.carried.regions));
            pointer.which = recall(slot.which, slot.carried, 32);
        }
        return pointer;
    }

    /// Says whether the plan had allowed for this value.
    bool note(Carried& carried, Id value) {
        carried.depends |= draft_[value].depends & Facts::from_outside;
        // No access needs more.
        const unsigned zeros = std::min(draft_[value].zeros, 4U);
        const bool is_negative =
            carried.kind == Kind::integer &&
            std::uint64_t(draft_.unsigned_range(value).high) >> (8 * carried.size - 1) != 0;
        const bool holds = carried.zeros <= zeros && (carried.may_be_negative || !is_negative);
        carried.zeros = std::min(carried.zeros, zeros);
        carried.may_be_negative |= is_negative;
        return holds;
    }

    /// Stores a cell for the next round. Says whether the plan had allowed for its value.
    bool carry(Slot& slot) {
        Carried& carried = slot.carried;
        const Value next = value_of(slot);
        if (carried.kind != Kind::pointer) {
            draft_.add(spv::OpStore, 0, {slot.variable, next.id});
            return note(carried, next.id);
        }
        const Pointer& pointer = *next.pointer;
        const Pointer& first = *slot.first.pointer;
        Sum moved = pointer.offset;
        moved.add(first.offset, -1);
        const Carried before = carried;
        carried.unit = std::gcd(std::gcd(carried.unit, moved.unit()), moved.constant);
        for (const auto& [value, factor] : moved.terms) {
            carried.depends |= draft_[value].depends & Facts::from_outside;
        }
        if (pointer.which != first.which || pointer.region != first.region) {
            carried.regions.merge(pointer.regions());
        }
        draft_.add(spv::OpStore, 0,
                   {slot.variable, self_.total(moved, std::max<std::uint64_t>(carried.unit, 1))});
        draft_.add(spv::OpStore, 0, {slot.which, self_.region_number(pointer)});
        return carried.unit == before.unit && carried.regions == before.regions;
    }

    /// Adds to the plan what the round has changed besides.
    bool has_other_changes(const State& before) {
        const std::size_t known = plan_.carried.size() + plan_.in_memory.size();
        for (std::uint32_t position = 0; position < before.size(); ++position) {
            const auto &old = before[position], &now = self_.state[position];
            if (old == now || !now || (old && old->is_in_memory)) {
                continue;
            }
            if (now->is_in_memory) {
                plan_.in_memory.insert(position);
            }
            for (const Cell& cell : now->cells) {
                const auto same =
                    std::ranges::lower_bound(cells_of(old), cell.offset, {}, &Cell::offset);
                if (same == cells_of(old).end() || *same != cell) {
                    cover(position, cell);
                }
            }
        }
        return plan_.carried.size() + plan_.in_memory.size() != known;
    }

    /// Carries the bytes of a cell that are not carried yet.
    void cover(std::uint32_t position, const Cell& cell) {
        for (std::uint64_t offset = cell.offset; offset < cell.end();) {
            const auto next = plan_.carried.upper_bound({position, offset});
            if (next != plan_.carried.begin()) {
                const auto& [place, last] = *std::prev(next);
                if (place.first == position && place.second + last.size > offset) {
                    offset = place.second + last.size;
                    continue;
                }
            }
            const bool is_cut =
                next != plan_.carried.end() && next->first < std::pair(position, cell.end());
            const auto size = std::uint32_t((is_cut ? next->first.second : cell.end()) - offset);
            Carried& carried = plan_.carried[{position, offset}] = {
                size, size == cell.size ? cell.kind : Kind::integer};
            // What the first round left spares an attempt.
            if (size == cell.size && cell.kind != Kind::pointer) {
                note(carried, cell.value.id);
            }
        }
    }

    Importer& self_;
    Draft& draft_;
    Frame& frame_;
    const std::uint32_t first_, last_;
    Importer::Plan& plan_;
    const std::size_t depth_, call_depth_ = self_.depth;
    const std::uint64_t path_ = self_.path;
    const std::uint32_t call_ = draft_.call;
    Edge entry_;
    Draft::Checkpoint checkpoint_{};
};

} // namespace

void Importer::unroll_for(std::uint32_t depends) const {
    std::optional<std::size_t> outermost;
    for (std::size_t depth = std::min<std::size_t>(loops.size(), 31); depth-- > 0;) {
        if (depends >> depth & 1) {
            outermost = depth;
            depends |= loops[depth].may_unroll ? 0 : Facts::from_outside;
        }
    }
    if (outermost && (depends & Facts::from_outside) == 0) {
        throw Unroll{*outermost};
    }
}

void Importer::run_loop(Frame& frame, std::uint32_t first) {
    std::shared_ptr<Plan>& plan = plans[path + first];
    plan = plan ? plan : std::make_shared<Plan>();
    const std::size_t own_depth = loops.size();
    Loop loop(*this, frame, first, *plan);
    // On cpu each line counts several times, and clang unrolls well enough alone.
    const std::size_t room = plan->unrolls                                   ? most_unrolled_length
                             : environment.target == Target::cpu             ? 0
                             : frame.function.blocks[first].asks_to_unroll   ? most_asked_length
                             : plan->may_be_short && loop.has_hidden_count() ? most_short_length
                                                                             : 0;
    if (room != 0 && loop.unroll(room)) {
        return;
    }
    plan->may_be_short = false;
    try {
        while (!loop.roll(!plan->unrolls)) {
        }
        return;
    } catch (const Unroll& unroll) {
        if (unroll.depth != own_depth) {
            throw;
        }
    }
    plan->unrolls = true;
    if (!loop.unroll(most_unrolled_length)) {
        while (!loop.roll(false)) {
        }
    }
}

} // namespace kernlet::compiler::llvm
