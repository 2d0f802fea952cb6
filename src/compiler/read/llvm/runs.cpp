// Metal kernels often read neighbouring numbers one by one. Here one test decides whether a block's
// loads all lie within their regions and are aligned. If so, neighbours become one wide load.

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/debugging.hpp"
#include "compiler/read/llvm/pieces.hpp"
#include "compiler/spirv/builder.hpp"
#include "core/round_up.hpp"

namespace kernlet::compiler::llvm {
namespace {

using namespace spv;
using spirv::literal;

/// Each word takes a register from the test on.
constexpr std::uint64_t most_bytes = 224;
/// How many instructions a load may move ahead of.
constexpr std::size_t farthest = 4000;
/// And how far before the first the instructions for its own guard may lie.
constexpr std::size_t farthest_repeated = 40;

class Runs : Listing {
  public:
    Runs(Importer& self, spirv::Function& function)
        : Listing(self, std::exchange(function.code, {})), code_(module_, function),
          is_placed_(old_.size()) {}

    void run() {
        for (std::size_t i = 0; i < old_.size(); ++i) {
            if (!is_placed_[i] && !again_.contains(i) && i >= examined_ && !self_.checks.any() &&
                (load_at(i) || checks_alignment(i))) {
                merge_from(i);
            }
            place(i);
        }
    }

  private:
    bool checks_alignment(std::size_t place) const {
        const spirv::Instruction& each = old_[place];
        return each.op == OpExtInst && each[1] == std::uint32_t(execution::FaultKind::alignment) &&
               module_.set_of(each) == check_set;
    }

    static bool is_pure(const spirv::Instruction& each) {
        return (each.op >= OpConvertFToU && each.op <= OpBitCount) ||
               each.op == OpRawAccessChainNV || each.op == OpCompositeExtract ||
               each.op == OpCompositeConstruct;
    }

    /// Whether it can be computed from what has been placed. Adds what that takes to `needed`.
    bool is_at_hand(Id value, std::set<std::size_t>& needed, int depth = 24) const {
        const spirv::Instruction* maker = maker_of(value);
        if (!maker || is_placed_[places_.at(value)] || needed.contains(places_.at(value))) {
            return true;
        }
        return depth > 0 && is_pure(*maker) &&
               std::ranges::all_of(maker->operands,
                                   [&](const spirv::Operand& operand) {
                                       return !operand.is_id ||
                                              is_at_hand(operand, needed, depth - 1);
                                   }) &&
               needed.insert(places_.at(value)).second;
    }

    /// The loads from `first` on that can all be made there, by family and address.
    std::vector<Load> gather(std::size_t first, std::size_t& end) {
        std::set<std::size_t> needed;
        std::vector<Load> loads;
        std::set<const Region*> written;
        std::map<std::tuple<std::tuple<Id, Id, std::int64_t>, std::int64_t, Id, Id>, std::size_t>
            first_of;
        std::uint64_t bytes = 0;
        for (end = first; end < first + farthest && bytes < most_bytes; ++end) {
            const spirv::Instruction& each = old_[end];
            if (const auto load =
                    is_placed_[end] || again_.contains(end) ? std::nullopt : load_at(end)) {
                const Region* region = region_at(each);
                const bool overlaps = region->kind == Region::Kind::buffer &&
                                      self_.form.arguments[region->binding].overlaps;
                if (!(overlaps ? !written.empty() : written.contains(region)) &&
                    is_at_hand(each[0], needed) && is_at_hand(each.guard, needed)) {
                    const auto [same, is_new] = first_of.try_emplace(
                        {load->family(), load->start, each.type, each.guard}, end);
                    is_new ? loads.push_back(*load) : void(again_[end] = same->second);
                    bytes += is_new ? std::max<std::int64_t>(load->size, 4) : 0;
                }
            } else if (each.op == OpStore) {
                written.insert(region_at(each));
            } else if (each.type == 0 || spirv::is_atomic(each.op)) {
                break;
            }
        }
        std::ranges::sort(loads, {}, [](const Load& each) {
            return std::tuple(each.family(), each.start, each.size);
        });
        return loads;
    }

    void place(std::size_t i) {
        if (!is_placed_[i]) {
            is_placed_[i] = true;
            const spirv::Instruction& each = old_[i];
            code_.keep(again_.contains(i) ? spirv::Instruction{OpCopyObject,
                                                               each.type,
                                                               each.result,
                                                               {old_[again_[i]].result},
                                                               each.line}
                                          : each);
        }
    }

    void add_conjuncts(Id condition, std::set<Id>& to) const {
        const spirv::Instruction* maker = maker_of(condition);
        if (maker && maker->op == OpLogicalAnd) {
            add_conjuncts((*maker)[0], to);
            add_conjuncts((*maker)[1], to);
        } else if (maker && self_.shortcuts.contains(condition)) {
            add_conjuncts((*maker)[0], to);
        } else if (condition != 0) {
            to.insert(condition);
        }
    }

    /// What their guards ask. A load between two others of its family is in range if those are.
    std::set<Id> conditions_of(const std::vector<Load>& loads) const {
        std::set<Id> all;
        for (auto first = loads.begin(); first != loads.end();) {
            const auto end = std::find_if(first, loads.end(), [&](const Load& each) {
                return each.family() != first->family();
            });
            const auto last = std::ranges::max_element(first, end, {}, &Load::end);
            for (auto each = first; each != end; ++each) {
                std::set<Id> own;
                add_conjuncts(old_[each->place].guard, own);
                if (const auto test = self_.range_tests.find(old_[each->place][0]);
                    test != self_.range_tests.end() && each != first && each != last) {
                    own.erase(test->second);
                }
                all.merge(own);
            }
            first = end;
        }
        return all;
    }

    static std::uint64_t loads_in_window(Piece piece) {
        return round_up(size_of(piece.loads) + widest - piece.loads[0].size, widest) / widest;
    }

    /// What a piece needs besides the guards of its loads; 0 for nothing.
    Id condition_of(Piece piece) {
        const Load &first = piece.loads[0], &last = piece.loads.back();
        const std::uint64_t size = size_of(piece.loads),
                            sure = std::uint64_t(first.stride)
                                   << std::min(draft_.zeros_of(first.base), 4U);
        if (piece.is_window) {
            const spirv::Instruction& test = *maker_of(self_.range_tests[old_[last.place][0]]);
            std::set<std::size_t> needed;
            is_at_hand(test.result, needed);
            std::ranges::for_each(needed, [&](std::size_t i) { place(i); });
            const std::uint64_t further =
                round_up(loads_in_window(piece) * widest - size, last.stride) / last.stride;
            const Id fits = code_.test(
                OpULessThan, {code_.uint(OpIAdd, {test[0], draft_.uint(further)}), test[1]});
            return *module_.guard_tests.insert(fits).first;
        }
        if (piece.loads.size() == 1 || self_.environment.target == Target::cpu ||
            sure % size == 0) {
            return 0;
        }
        const Id low = code_.uint(
            OpBitwiseAnd, {first.base, draft_.uint(size / std::gcd(size, first.stride) - 1)});
        return code_.test(OpIEqual, {low, draft_.uint(0)});
    }

    Id load(spirv::Operands chain, Id type, std::uint64_t alignment, Id guard = 0) {
        const auto storage = regions_.at(chain[0])->kind == Region::Kind::buffer
                                 ? StorageClassStorageBuffer
                                 : StorageClassWorkgroup;
        const Id pointer =
            code_.value(OpRawAccessChainNV, module_.pointer_type(storage, type), std::move(chain));
        const Id whole = code_.value(
            OpLoad, type, {pointer, literal(MemoryAccessAlignedMask), literal(alignment)});
        code_.function.code.back().guard = guard;
        return whole;
    }

    void load_words(spirv::Operands chain, std::uint64_t size, std::uint64_t alignment, Id guard,
                    std::vector<Id>& words) {
        const Id whole = load(std::move(chain),
                              size == 4 ? draft_.word : module_.vector_type(draft_.word, size / 4),
                              alignment, guard);
        for (std::uint32_t i = 0; i < size / 4; ++i) {
            words.push_back(size == 4 ? whole
                                      : code_.uint(OpCompositeExtract, {whole, literal(i)}));
        }
    }

    /// Its words, moved down so that the first load's bytes come first.
    std::vector<Id> load_window(Piece piece) {
        const Load& first = piece.loads[0];
        const auto with = [&](Op op, Id a, std::uint64_t b) {
            return code_.uint(op, {a, draft_.uint(b)});
        };
        const Id start = with(OpIAdd, with(OpIMul, first.base, first.stride), first.start);
        const Id index = with(OpShiftRightLogical, start, std::countr_zero(widest));
        std::vector<Id> words;
        for (std::uint64_t i = 0; i < loads_in_window(piece); ++i) {
            load_words(
                {first.variable, draft_.uint(widest), with(OpIAdd, index, i), draft_.uint(0)},
                widest, widest, 0, words);
        }
        words.resize(words.size() + 2, draft_.uint(0));
        for (std::int64_t bytes = widest / 2; bytes >= first.size; bytes /= 2) {
            const Id stays =
                code_.test(OpIEqual, {with(OpBitwiseAnd, start, bytes), draft_.uint(0)});
            for (std::size_t i = 0; i + 2 < words.size(); ++i) {
                const Id moved =
                    bytes >= 4
                        ? words[i + bytes / 4]
                        : code_.uint(OpBitwiseOr,
                                     {with(OpShiftRightLogical, words[i], 8 * bytes),
                                      with(OpShiftLeftLogical, words[i + 1], 32 - 8 * bytes)});
                words[i] = code_.uint(OpSelect, {stays, words[i], moved});
            }
        }
        return words;
    }

    /// Notes what stands for each load.
    void load_piece(Piece piece, Id guard, std::map<std::size_t, Id>& values) {
        const Load& first = piece.loads[0];
        const std::uint64_t size = size_of(piece.loads), own = old_[first.place][2];
        if (piece.loads.size() == 1) {
            values[first.place] =
                load(chain_of(first).operands, old_[first.place].type, own, guard);
            return;
        }
        std::vector<Id> words;
        if (piece.is_window) {
            words = load_window(piece);
        } else {
            load_words(chain_of(first).operands, size,
                       self_.environment.target == Target::cpu ? own : size, guard, words);
        }
        for (const Load& each : piece.loads) {
            values[each.place] =
                part_of(words, each.start - first.start, each.size, old_[each.place].type);
        }
    }

    Id part_of(const std::vector<Id>& words, std::uint64_t offset, std::uint64_t size, Id type) {
        spirv::Operands parts;
        for (std::uint64_t at = offset; at < offset + size; at += 4) {
            parts.emplace_back(words[at / 4]);
        }
        const Id bits =
            size > 4 ? code_.value(OpCompositeConstruct, module_.vector_type(draft_.word, size / 4),
                                   parts)
            : size == 4
                ? Id{parts[0]}
                : code_.value(
                      OpUConvert, module_.type(OpTypeInt, {literal(8 * size), literal(0)}),
                      {code_.uint(OpShiftRightLogical, {parts[0], draft_.uint(offset % 4 * 8)})});
        return code_.as(type, bits);
    }

    /// Writes an instruction again, with the tests and addresses that it needs. So those are not
    /// computed where no thread comes this way.
    Id repeat(spirv::Instruction each, std::unordered_map<Id, Id>& copies) {
        const auto again = [&](Id value) {
            const spirv::Instruction* maker = maker_of(value);
            if (!maker || !is_pure(*maker) ||
                (is_placed_[places_.at(value)] && places_.at(value) + farthest_repeated < first_)) {
                return value;
            }
            return copies.contains(value) ? copies[value] : copies[value] = repeat(*maker, copies);
        };
        for (spirv::Operand& operand : each.operands) {
            operand.word = operand.is_id ? again(operand) : operand.word;
        }
        each.guard = again(each.guard);
        const Id original = std::exchange(each.result, module_.new_id(each.type));
        for (std::set<Id>* marked : {&self_.shortcuts, &module_.guard_tests}) {
            if (marked->contains(original)) {
                marked->insert(each.result);
            }
        }
        code_.keep(each);
        return each.result;
    }

    /// The checks up to `end` that cannot fail where these conditions hold.
    std::vector<std::size_t> needless_checks(std::size_t first, std::size_t end,
                                             const std::set<Id>& conditions) const {
        std::vector<std::size_t> checks;
        std::set<std::size_t> needed;
        for (std::size_t i = first; i < end; ++i) {
            if (checks_alignment(i) && !is_placed_[i]) {
                std::set<Id> causes;
                add_conjuncts(old_[i][2], causes);
                if (std::ranges::any_of(causes,
                                        [&](Id each) {
                                            return maker_of(each) &&
                                                   maker_of(each)->op == OpLogicalNot &&
                                                   conditions.contains((*maker_of(each))[0]);
                                        }) &&
                    is_at_hand(old_[i][2], needed)) {
                    checks.push_back(i);
                }
            }
        }
        return checks;
    }

    void merge_from(std::size_t first) {
        std::set<std::size_t> needed;
        std::size_t end = 0;
        const std::vector<Load> loads = gather(first, end);
        std::vector<Piece> pieces;
        for (std::span rest = loads; !rest.empty();
             rest = rest.subspan(pieces.back().loads.size())) {
            pieces.push_back(piece_at(rest));
        }
        const std::set<Id> conditions = conditions_of(loads);
        // The passes for cpu have their own ways to share guards.
        const bool spares_guards = self_.environment.target != Target::cpu && !conditions.empty() &&
                                   std::ranges::count_if(loads, [&](const Load& each) {
                                       return old_[each.place].guard != 0;
                                   }) >= 2 * std::ssize(conditions) + 4;
        if (loads.size() < pieces.size() + 2 && !spares_guards) {
            examined_ = first + (end - first) / 2;
            return;
        }
        const std::vector<std::size_t> checks = needless_checks(first, end, conditions);
        for (const Id each : conditions) {
            is_at_hand(each, needed);
        }
        for (const Load& each : loads) {
            is_at_hand(each.base, needed);
        }
        for (const Piece piece : pieces) {
            is_at_hand(chain_of(piece.loads[0])[2], needed);
        }
        std::ranges::for_each(needed, [&](std::size_t i) { place(i); });
        code_.line = old_[first].line;
        first_ = first;
        Id is_plain = 0;
        for (const Id each : conditions) {
            is_plain = code_.both(is_plain, each);
        }
        for (const Piece piece : pieces) {
            is_plain = code_.both(is_plain, condition_of(piece));
        }
        const Id fast = module_.new_id(), slow = module_.new_id(), after = module_.new_id();
        if (is_plain != 0) {
            code_.add(OpSelectionMerge, {after, literal(SelectionControlMaskNone)});
            code_.add(OpBranchConditional, {is_plain, fast, slow});
            code_.label(fast);
        }
        std::map<std::size_t, Id> values;
        for (const Piece piece : pieces) {
            // On cpu, a lane that is not active loads too.
            load_piece(piece, self_.environment.target == Target::cpu ? is_plain : 0, values);
        }
        std::map<std::size_t, Id> variables;
        const auto keep = [&](std::size_t load, Id value) {
            Id& variable = variables[load];
            variable = variable != 0 ? variable : draft_.new_variable(old_[load].type);
            code_.add(OpStore, {variable, value});
        };
        if (is_plain != 0) {
            std::ranges::for_each(values, [&](const auto& each) { keep(each.first, each.second); });
            code_.add(OpBranch, {after});
            code_.label(slow);
            std::unordered_map<Id, Id> copies;
            for (const std::size_t check : checks) {
                is_placed_[check] = true;
                repeat(old_[check], copies);
            }
            for (const auto& [load, value] : values) {
                spirv::Instruction rare = old_[load];
                // See flat::Access::is_rare.
                rare.operands[1].word |=
                    self_.is_vulkan ? MemoryAccessMaskNone : MemoryAccessNontemporalMask;
                keep(load, repeat(rare, copies));
            }
            code_.go_on_at(after);
        }
        for (const auto& [load, value] : values) {
            is_placed_[load] = true;
            code_.keep({is_plain != 0 ? OpLoad : OpCopyObject,
                        old_[load].type,
                        old_[load].result,
                        {is_plain != 0 ? variables[load] : value},
                        code_.line});
        }
    }

    spirv::Builder code_;
    std::vector<bool> is_placed_;
    /// For a load that repeats an earlier one, that one.
    std::unordered_map<std::size_t, std::size_t> again_;
    /// Where the loads that are being merged start.
    std::size_t first_ = 0;
    /// No load before this starts a run.
    std::size_t examined_ = 0;
};

} // namespace

void merge_loads(Importer& self, spirv::Function& function) {
    self.draft.variables.clear();
    Runs(self, function).run();
    for (spirv::Instruction& each : function.code) {
        if (self.shortcuts.contains(each.result)) {
            each.op = OpCopyObject;
            each.operands = {each[1]};
        }
    }
    function.code.insert(function.code.begin() + 1, self.draft.variables.begin(),
                         self.draft.variables.end());
}

} // namespace kernlet::compiler::llvm
