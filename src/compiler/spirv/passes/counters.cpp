#include "compiler/spirv/passes/counters.hpp"

#include "compiler/spirv/passes/sources.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;
using Site = Sources::Site;

/// How far a search for a test's meaning goes.
constexpr int deepest_expression = 8, most_blocks = 32;

bool is_sum(spv::Op op) { return op == spv::OpIAdd || op == spv::OpISub; }
bool is_ordering(spv::Op op) { return is_integer_comparison(op) && op > spv::OpINotEqual; }

/// Whether a loop is sure to end once a test in it has given `outcome`.
bool ends_loop(const Module& module, const Flow& flow, const Flow::Loop& loop, const Site& test,
               bool outcome) {
    // The bools, and the variables of bools, that this settles.
    std::unordered_map<Id, std::optional<bool>> known{{test.instruction->result, outcome}};
    Id from = 0, label = flow.blocks[test.position].front().result;
    int blocks = 0;
    for (const Instruction* next = test.instruction + 1; blocks < most_blocks;) {
        const Instruction& each = *next++;
        const auto of = [&](std::size_t operand) {
            const auto bits = module.constant_bits(each[operand]);
            return bits ? std::optional(*bits != 0) : known[each[operand]];
        };
        switch (each.op) {
        case spv::OpLoad:
        case spv::OpCopyObject: known[each.result] = of(0); break;
        case spv::OpStore: known[each[0]] = of(1); break;
        case spv::OpLogicalNot:
            known[each.result] = of(0) ? std::optional(of(0) == false) : std::nullopt;
            break;
        case spv::OpLogicalAnd:
        case spv::OpLogicalOr:
            if (const bool decisive = each.op == spv::OpLogicalOr;
                of(0) == decisive || of(1) == decisive) {
                known[each.result] = decisive;
            }
            break;
        case spv::OpPhi:
            for (std::size_t i = 0; i < each.operands.size(); i += 2) {
                known[each.result] = each[i + 1] == from ? of(i) : known[each.result];
            }
            break;
        case spv::OpReturn:
        case spv::OpReturnValue: return true;
        case spv::OpSwitch:
        case spv::OpUnreachable: return false;
        case spv::OpBranch:
        case spv::OpBranchConditional: {
            if (each.op == spv::OpBranchConditional && !of(0)) {
                return false;
            }
            from = std::exchange(label, each[each.op == spv::OpBranch ? 0 : of(0) == true ? 1 : 2]);
            const std::size_t position = flow.positions.at(label);
            if (!loop.contains(position) || position == loop.header) {
                return position != loop.header;
            }
            next = flow.blocks[position].data();
            ++blocks;
            break;
        }
        default: break;
        }
    }
    return false;
}

class Counters {
  public:
    Counters(const Module& module, const Sources& sources, Id function, const Flow::Loop& loop)
        : module_(module), sources_(sources), function_(function), flow_(sources.flow_of(function)),
          loop_(loop) {
        for (std::size_t position = loop.header; position < loop.end; ++position) {
            gather(flow_.blocks[position], flow_.innermost[position] == &loop);
        }
    }

    /// A loop with one end that is counted rightly needs no more, since no compiler counts a loop
    /// that has two.
    void add_to(Miscounts& found) {
        std::optional<Miscounts::FarStart> far;
        for (const Site* test : tests_) {
            const auto stays_if = stays_if_of(*test);
            for (std::size_t side = 0; stays_if && side < 2; ++side) {
                const Verdict verdict = judge(*test, side, *stays_if);
                if (verdict == Verdict::right) {
                    return;
                }
                far = verdict == Verdict::far && !far ? far_start(*test, side, *stays_if) : far;
            }
        }
        if (far) {
            return found.far_starts.push_back(*far);
        }
        moves_.clear();
        steps_.clear();
        for (const Site* test : tests_) {
            if (is_ordering(test->instruction->op) &&
                (!module_.guard_tests.contains(test->instruction->result) || stays_if_of(*test))) {
                moves((*test->instruction)[0]);
                moves((*test->instruction)[1]);
            }
        }
        found.steps.merge(steps_);
    }

  private:
    enum class Verdict : std::uint8_t { right, far, unknown };

    /// What each round adds to a value, and what it is in the first.
    struct Motion {
        std::int64_t step = 0;
        std::optional<Range> first;
        /// If the value is a counter itself, its first value or its variable; else 0.
        Id start = 0;
    };

    /// `is_own` says that the block lies in no inner loop.
    void gather(Instructions block, bool is_own) {
        for (const Instruction& each : block) {
            if (is_own && is_integer_comparison(each.op)) {
                tests_.push_back(sources_.definition(each.result));
            } else if (each.op == spv::OpFunctionCall && callees_.emplace(each[0], is_own).second) {
                const Flow& callee = sources_.flow_of(each[0]);
                for (std::size_t position = 0; position < callee.blocks.size(); ++position) {
                    gather(callee.blocks[position], is_own && !callee.innermost[position]);
                }
            }
        }
    }

    bool is_inside(const Site& site) const {
        return site.function == function_ ? loop_.contains(site.position)
                                          : callees_.contains({site.function, true}) ||
                                                callees_.contains({site.function, false});
    }

    std::vector<Id> inputs_of(Id value) const {
        std::vector<Id> inputs;
        const Site* site = sources_.definition(value);
        if (const Id variable = sources_.variable_of(value)) {
            for (const Site& write : sources_.writes_to(variable)) {
                if (is_inside(write)) {
                    inputs.push_back((*write.instruction)[1]);
                }
            }
        } else if (!site || (is_inside(*site) && site->instruction->op == spv::OpFunctionCall)) {
            const auto passed = sources_.passed_as(site ? (*site->instruction)[0] : value);
            inputs.assign(passed.begin(), passed.end());
        } else if (is_inside(*site) &&
                   module_.definition(site->instruction->type).op != spv::OpTypePointer) {
            for (const Operand& operand : site->instruction->operands) {
                const Site* source = operand.is_id ? sources_.definition(operand) : nullptr;
                const Instruction* global = operand.is_id ? module_.global(operand) : nullptr;
                if (operand.is_id && (!source || source->instruction->type != 0) &&
                    (!global || global->type != 0)) {
                    inputs.push_back(operand);
                }
            }
        }
        return inputs;
    }

    /// Whether a value follows from one that depends on its own last value.
    bool moves(Id value) {
        const Id variable = sources_.variable_of(value);
        value = variable != 0 ? variable : value;
        // A search that comes back here has found such a one.
        if (moves_.try_emplace(value, true).second) {
            bool any = false;
            for (const Id input : inputs_of(value)) {
                any |= moves(input);
            }
            moves_[value] = any;
            if (const Site* site = sources_.definition(value);
                any && site && is_sum(site->instruction->op)) {
                steps_.insert(value);
            }
        }
        return moves_[value];
    }

    /// The constant by which `next` is more than `counter`, which is a phi or a variable.
    std::optional<std::int64_t> step_between(Id counter, Id next) const {
        const Site* site = sources_.definition(next);
        if (!site || !is_sum(site->instruction->op) || site->function != function_ ||
            flow_.innermost[site->position] != &loop_) {
            return std::nullopt;
        }
        const Instruction& sum = *site->instruction;
        const auto is_counter = [&](Id id) {
            const Site* read = sources_.definition(id);
            return id == counter || (read && read->instruction->op == spv::OpLoad &&
                                     is_inside(*read) && (*read->instruction)[0] == counter);
        };
        if (const auto step = sources_.constant(sum[1]); step && is_counter(sum[0])) {
            return sum.op == spv::OpIAdd ? *step : -std::uint64_t(*step);
        }
        return sum.op == spv::OpIAdd && is_counter(sum[1]) ? sources_.constant(sum[0])
                                                           : std::nullopt;
    }

    /// Of a header's phi or of a load, from what is given to it before and within the loop.
    std::optional<Motion> motion_of_carried(const Instruction& each, int depth) {
        std::vector<Id> before, within;
        for (std::size_t i = 0; each.op == spv::OpPhi && i < each.operands.size(); i += 2) {
            const auto from = flow_.positions.find(each[i + 1]);
            const bool inside = from != flow_.positions.end() && loop_.contains(from->second);
            (inside ? within : before).push_back(each[i]);
        }
        if (each.op == spv::OpLoad) {
            if (const Site* pointer = sources_.definition(each[0]);
                pointer && pointer->instruction->op != spv::OpVariable) {
                return std::nullopt;
            }
            for (const Site& write : sources_.writes_to(sources_.variable_of(each[0]))) {
                (is_inside(write) ? within : before).push_back((*write.instruction)[1]);
            }
        }
        if (within.size() != 1 || module_.type_of(within[0]) != each.type) {
            return std::nullopt;
        }
        const auto step = step_between(each.op == spv::OpPhi ? each.result : each[0], within[0]);
        if (!step) {
            const auto copied = motion_of(within[0], depth - 1);
            return copied ? std::optional(Motion{copied->step, copied->first}) : std::nullopt;
        }
        const Id start = each.op == spv::OpLoad ? each[0] : before.size() == 1 ? before[0] : 0;
        return Motion{*step, sources_.range_of(before), start};
    }

    std::optional<Motion> motion_of(Id value, int depth = deepest_expression) {
        if (!moves(value)) {
            return Motion{0, sources_.range_of(value)};
        }
        const Site* site = sources_.definition(value);
        if (!site || depth == 0) {
            return std::nullopt;
        }
        const Instruction& each = *site->instruction;
        if (each.op == spv::OpLoad || (each.op == spv::OpPhi && site->position == loop_.header)) {
            return motion_of_carried(each, depth);
        }
        if ((each.op == spv::OpCopyObject || each.op == spv::OpBitcast) &&
            module_.definition(module_.type_of(each[0])).op == spv::OpTypeInt) {
            return motion_of(each[0], depth - 1);
        }
        if (!is_sum(each.op) && each.op != spv::OpIMul) {
            return std::nullopt;
        }
        const auto a = motion_of(each[0], depth - 1), b = motion_of(each[1], depth - 1);
        if (!a || !b) {
            return std::nullopt;
        }
        const std::uint32_t width = module_.definition(each.type)[0];
        std::optional<Range> left = Range{a->step, a->step}, right = Range{b->step, b->step};
        if (each.op == spv::OpIMul) {
            (a->step == 0 ? left : right) = sources_.range_of(each[a->step == 0 ? 0 : 1]);
        }
        const auto step = combine(each.op, left, right, width);
        if (!step || step->low != step->high) {
            return std::nullopt;
        }
        return Motion{step->low, combine(each.op, a->first, b->first, width)};
    }

    /// Whether no part of a round comes before the test.
    bool comes_first(const Site& test) const {
        // Where values are carried by phis, a round needs no store.
        const bool has_phis = flow_.blocks[loop_.header][1].op == spv::OpPhi;
        const auto acts = [&](const Instruction& each) {
            const bool only_reads = each.type == 0 || each.op == spv::OpPhi ||
                                    each.op == spv::OpLoad || is_access_chain(each.op);
            return each.op == spv::OpStore || each.op == spv::OpFunctionCall ||
                   (has_phis && !only_reads);
        };
        for (std::size_t position = loop_.header; position <= test.position; ++position) {
            const Instructions block = flow_.blocks[position];
            const Instruction* const end =
                position == test.position ? test.instruction : &block.back();
            if (std::any_of(block.data(), end, acts)) {
                return false;
            }
        }
        return true;
    }

    /// The outcome of a test without which the loop ends, if there is one.
    std::optional<bool> stays_if_of(const Site& test) const {
        for (const bool outcome : {true, false}) {
            if (test.function == function_ && ends_loop(module_, flow_, loop_, test, !outcome)) {
                return outcome;
            }
        }
        return std::nullopt;
    }

    /// Whether nothing can write through a pointer while the loop runs.
    bool is_unwritten(Id pointer) const {
        if (const Id variable = sources_.variable_of(pointer)) {
            return std::ranges::none_of(sources_.writes_to(variable),
                                        [&](const Site& write) { return is_inside(write); });
        }
        const Site* site = sources_.definition(pointer);
        if (site && is_access_chain(site->instruction->op)) {
            const Instruction& chain = *site->instruction;
            const auto member =
                chain.operands.size() > 1 ? module_.constant_bits(chain[1]) : std::nullopt;
            return is_unwritten(chain[0]) ||
                   (member && module_.decoration(module_.pointee_of(chain[0]),
                                                 spv::DecorationNonWritable, *member));
        }
        const spv::StorageClass storage = module_.storage_of(pointer);
        return storage == spv::StorageClassInput || storage == spv::StorageClassPushConstant ||
               module_.decoration(pointer, spv::DecorationNonWritable) ||
               (storage == spv::StorageClassUniform &&
                module_.decoration(module_.pointee_of(pointer), spv::DecorationBlock));
    }

    /// Whether a value is sure to be the same in every round.
    bool is_fixed(Id value, int depth = deepest_expression) const {
        const Site* site = sources_.definition(value);
        if (!site || !is_inside(*site)) {
            return true;
        }
        const Instruction& each = *site->instruction;
        // From the conversions to OpBitCount, the codes are those of arithmetic and logic.
        const bool is_pure = (each.op >= spv::OpConvertFToU && each.op <= spv::OpBitCount) ||
                             each.op == spv::OpCompositeExtract || each.op == spv::OpArrayLength ||
                             is_access_chain(each.op) ||
                             (each.op == spv::OpLoad && is_unwritten(each[0]));
        return is_pure && depth > 0 &&
               std::ranges::all_of(each.operands, [&](const Operand& input) {
                   return !input.is_id || is_fixed(input, depth - 1);
               });
    }

    /// Whether every round begins with this test, and nothing else ends the loop.
    bool is_only_end(const Site& test, bool stays_if) const {
        const Instruction& branch = flow_.blocks[test.position].back();
        if (branch.op != spv::OpBranchConditional || branch[0] != test.instruction->result) {
            return false;
        }
        const std::size_t way_out = flow_.positions.at(branch[stays_if ? 2 : 1]);
        for (std::size_t position = loop_.header; position < loop_.end; ++position) {
            const spv::Op last = flow_.blocks[position].back().op;
            const bool is_own = position == test.position ||
                                (position == way_out && flow_.sources[way_out].size() == 1);
            const bool ends = last == spv::OpReturn || last == spv::OpReturnValue ||
                              !std::ranges::all_of(flow_.targets_of(position),
                                                   [&](auto next) { return loop_.contains(next); });
            if ((position < test.position && last != spv::OpBranch) || (ends && !is_own)) {
                return false;
            }
        }
        return true;
    }

    std::optional<Miscounts::FarStart> far_start(const Site& test, std::size_t side,
                                                 bool stays_if) {
        std::vector<Id> entries;
        for (const std::size_t position : flow_.sources[loop_.header]) {
            if (position < loop_.header) {
                entries.push_back(flow_.blocks[position].front().result);
            }
        }
        const Instruction& each = *test.instruction;
        const auto motion = motion_of(each[side]);
        if (!motion || motion->start == 0 || entries.size() != 1 || !comes_first(test) ||
            !is_fixed(each[1 - side]) || !is_only_end(test, stays_if)) {
            return std::nullopt;
        }
        return Miscounts::FarStart{each.result,  side,          stays_if,
                                   motion->step, motion->start, entries[0]};
    }

    /// Of one side of a test that ends the loop.
    Verdict judge(const Site& test, std::size_t side, bool stays_if) {
        const Instruction& each = *test.instruction;
        const Instruction& type = module_.definition(module_.type_of(each[side]));
        const auto motion = type.op == spv::OpTypeInt ? motion_of(each[side]) : std::nullopt;
        if (!motion || motion->step == 0 || !is_ordering(each.op)) {
            return motion && motion->step != 0 ? Verdict::right : Verdict::unknown;
        }
        // The orderings come as >, >=, < and <=, each unsigned and then signed.
        const bool is_signed = (each.op - spv::OpUGreaterThan) % 2 == 1;
        const bool stays_below = ((each.op >= spv::OpULessThan) == (side == 0)) == stays_if;
        const std::uint64_t size = stays_below ? motion->step : -std::uint64_t(motion->step);
        const std::uint32_t width = type[0];
        if (size > 1ULL << (width - 8)) {
            return Verdict::unknown;
        }
        const std::int64_t most = ~0ULL >> (65 - width), least = ~most;
        const Range any{least, most}, first = motion->first.value_or(any);
        const Range limit = sources_.range_of(each[1 - side]).value_or(any);
        const auto step = std::int64_t(size);
        const bool has_room = stays_below
                                  ? limit.high <= most - step && (is_signed || limit.low >= 0)
                                  : limit.low >= (is_signed ? least : 0) + step;
        // With a power of two, a counter that misses its limit once does so on every pass.
        if (!has_room && !std::has_single_bit(size)) {
            return Verdict::unknown;
        }
        const Range from = stays_below ? first : limit, to = stays_below ? limit : first;
        const auto is_near = [&](std::int64_t low, std::int64_t high) {
            return low >= 0 || high < 0 || high <= most + low;
        };
        // Only a test in front of the loop keeps out a counter that starts far past its limit.
        const bool starts_near =
            is_near(from.low, to.high) && (is_near(to.low, from.high) || comes_first(test));
        return !is_signed || starts_near ? Verdict::right : Verdict::far;
    }

    const Module& module_;
    const Sources& sources_;
    Id function_;
    const Flow& flow_;
    const Flow::Loop& loop_;
    /// The functions that it calls, and whether outside any inner loop.
    std::set<std::pair<Id, bool>> callees_;
    /// Its comparisons of integers, but for those of inner loops.
    std::vector<const Site*> tests_;
    std::unordered_map<Id, bool> moves_;
    std::set<Id> steps_;
};

} // namespace

Miscounts find_miscounts(const Module& module) {
    Miscounts found;
    const Sources sources(module);
    for (const auto& [id, function] : module.functions) {
        for (const Flow::Loop& loop : sources.flow_of(id).loops) {
            Counters(module, sources, id, loop).add_to(found);
        }
    }
    return found;
}

} // namespace kernlet::compiler::passes
