// Metal kernels often read neighbouring numbers one by one. Here one test decides whether a block's
// loads all lie within their regions and are aligned. If so, neighbours become one wide load.

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/debugging.hpp"
#include "compiler/read/llvm/importer.hpp"
#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/layout.hpp"
#include "core/round_up.hpp"

namespace kernlet::compiler::llvm {
namespace {

using namespace spv;
using spirv::literal;

constexpr std::uint64_t widest = 16;
/// Each word takes a register from the test on.
constexpr std::uint64_t most_bytes = 224;
/// How many instructions a load may move ahead of.
constexpr std::size_t farthest = 4000;
/// And how far before the first the instructions for its own guard may lie.
constexpr std::size_t farthest_repeated = 40;

/// A guess at what differs between the indices of two threads: the power of two that it is a
/// multiple of, and its least step.
struct Spacing {
    std::uint64_t multiple = widest, step = widest;
};

class Runs {
  public:
    Runs(Importer& self, spirv::Function& function)
        : self_(self), draft_(self.draft), module_(self.module), layouts_(module_),
          old_(std::exchange(function.code, {})), code_(module_, function),
          is_placed_(old_.size()) {
        for (std::size_t i = 0; i < old_.size(); ++i) {
            places_[old_[i].result] = i;
        }
        for (const Region& region : self.regions) {
            regions_[region.variable] = &region;
        }
    }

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
    struct Load {
        std::size_t place;
        Id variable, base;
        std::int64_t stride, start, size;

        auto family() const { return std::tuple(variable, base, stride); }
        std::int64_t end() const { return start + size; }
    };
    /// Loads that are made together.
    struct Piece {
        std::span<const Load> loads;
        /// Whether they are not aligned, so that wider loads take them in.
        bool is_window = false;
    };

    const spirv::Instruction* maker_of(Id value) const {
        return value != 0 && places_.contains(value) ? &old_[places_.at(value)] : nullptr;
    }
    const spirv::Instruction& chain_of(const Load& load) const {
        return *maker_of(old_[load.place][0]);
    }
    const Region* region_at(const spirv::Instruction& access) const {
        const spirv::Instruction* chain = maker_of(access[0]);
        return chain && chain->op == OpRawAccessChainNV ? regions_.at((*chain)[0]) : nullptr;
    }

    bool checks_alignment(std::size_t place) const {
        const spirv::Instruction& each = old_[place];
        return each.op == OpExtInst && each[1] == std::uint32_t(execution::FaultKind::alignment) &&
               module_.set_of(each) == check_set;
    }

    std::optional<Load> load_at(std::size_t place) {
        const spirv::Instruction& each = old_[place];
        const Region* region = each.op == OpLoad ? region_at(each) : nullptr;
        if (!region || (each[1] & MemoryAccessVolatileMask) != 0 ||
            (region->kind != Region::Kind::buffer &&
             (region->kind != Region::Kind::group || self_.is_vulkan))) {
            return std::nullopt;
        }
        const spirv::Instruction& chain = *maker_of(each[0]);
        Load load{place,
                  chain[0],
                  chain[2],
                  std::int64_t(module_.integer(chain[1])),
                  std::int64_t(module_.integer(chain[3])),
                  std::int64_t(layouts_.of(each.type).size)};
        if (const spirv::Instruction* sum = maker_of(load.base); sum && sum->op == OpIAdd) {
            if (const auto added = module_.constant_bits((*sum)[1])) {
                load.base = (*sum)[0];
                load.start += load.stride * std::int32_t(*added);
            }
        }
        return maker_of(load.base) && module_.type_of(load.base) == draft_.word
                   ? std::optional(load)
                   : std::nullopt;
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

    /// What the launch brings, such as the length of a row, is taken to be aligned.
    Spacing spacing_of(Id value, int depth = 12) {
        const spirv::Instruction* maker = maker_of(value);
        if (const auto known = module_.constant_bits(value)) {
            return {std::uint64_t{1} << std::countr_zero(*known | widest)};
        }
        if (!maker || depth == 0) {
            return {1, 1};
        }
        const auto operand = [&](std::size_t i) { return spacing_of((*maker)[i], depth - 1); };
        const std::uint64_t factor =
            maker->operands.size() == 2 ? module_.constant_bits((*maker)[1]).value_or(0) : 0;
        const auto times = [](Spacing a, Spacing b) {
            return Spacing{std::min(a.multiple * b.multiple, widest),
                           std::min(a.step * b.step, widest)};
        };
        if (maker->op == OpIAdd || maker->op == OpISub) {
            const Spacing a = operand(0), b = operand(1);
            return {std::min(a.multiple, b.multiple), std::min(a.step, b.step)};
        }
        if (maker->op == OpIMul || (maker->op == OpShiftLeftLogical && factor)) {
            const std::uint64_t by = maker->op == OpIMul ? factor : 1ULL << factor;
            return times(operand(0),
                         factor ? Spacing{std::uint64_t{1} << std::countr_zero(by | widest),
                                          std::min(by, widest)}
                                : operand(1));
        }
        if (maker->op == OpUConvert || maker->op == OpSConvert) {
            return operand(0);
        }
        const std::uint64_t sure = std::uint64_t{1} << std::min(draft_.zeros_of(value), 4U);
        return is_given(value) ? Spacing() : Spacing{sure, sure};
    }

    /// Whether it is read from a fixed place in an argument, or is a quotient of such a number.
    bool is_given(Id value) const {
        const spirv::Instruction* maker = maker_of(value);
        if (maker && maker->op == OpLoad) {
            return region_at(*maker) && module_.constant_bits((*maker_of((*maker)[0]))[2]);
        }
        return maker &&
               (maker->op == OpSDiv || maker->op == OpUDiv || maker->op == OpIMul ||
                maker->op == OpShiftRightLogical || maker->op == OpShiftRightArithmetic) &&
               is_given((*maker)[0]);
    }

    /// Of its region's start.
    std::uint64_t alignment_of(const Load& load) const {
        const Region& region = *regions_.at(load.variable);
        return region.kind == Region::Kind::buffer ? self_.form.arguments[region.binding].alignment
                                                   : widest;
    }

    /// A GPU is slow with many narrow loads whose lanes lie apart. If they cannot be aligned, wide
    /// loads take in all their bytes, and some before and after.
    std::optional<Piece> window_at(std::span<const Load> loads) {
        const Load& first = loads[0];
        const Spacing spacing = spacing_of(first.base);
        std::size_t count = 1;
        while (count < loads.size() && loads[count].family() == first.family() &&
               loads[count].size == first.size && loads[count].start <= loads[count - 1].end() &&
               loads[count].end() - first.start <= 32) {
            ++count;
        }
        const Piece piece{loads.first(count), true};
        const spirv::Instruction* test =
            maker_of(self_.range_tests[old_[piece.loads.back().place][0]]);
        const bool is_worth = count >= 4 && size_of(piece.loads) > 10 && first.size <= 2 &&
                              spacing.step * first.stride >= 8 &&
                              (spacing.multiple * first.stride | first.start) % 4 != 0;
        const Region& region = *regions_.at(first.variable);
        const bool can = test && region.kind == Region::Kind::buffer && region.skew == 0 &&
                         alignment_of(first) == widest;
        return is_worth && can && self_.environment.target != Target::cpu ? std::optional(piece)
                                                                          : std::nullopt;
    }

    /// The most loads from the first on that fill a wider one.
    Piece piece_at(std::span<const Load> loads) {
        if (const auto window = window_at(loads)) {
            return *window;
        }
        const Load& first = loads[0];
        const Spacing spacing = spacing_of(first.base);
        // `cpu` needs no alignment, but is faster with single loads where lanes lie side by side.
        const std::uint64_t most = self_.environment.target == Target::cpu
                                       ? spacing.step * first.stride
                                       : std::uint64_t{1}
                                             << std::countr_zero(spacing.multiple * first.stride |
                                                                 first.start | alignment_of(first));
        std::size_t count = 1;
        std::int64_t end = first.end();
        for (std::size_t i = 1;
             i < loads.size() && loads[i].family() == first.family() && loads[i].start <= end;
             ++i) {
            end = std::max(end, loads[i].end());
            const auto size = std::uint64_t(end - first.start);
            if (size > std::min(most, widest) ||
                (loads[i].start - first.start) % loads[i].size != 0) {
                break;
            }
            count = size >= 4 && std::has_single_bit(size) ? i + 1 : count;
        }
        return {loads.first(count)};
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

    static std::uint64_t size_of(std::span<const Load> loads) {
        return std::ranges::max_element(loads, {}, &Load::end)->end() - loads[0].start;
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

    Importer& self_;
    Draft& draft_;
    spirv::Module& module_;
    spirv::Layouts layouts_;
    const std::vector<spirv::Instruction> old_;
    spirv::Builder code_;
    std::vector<bool> is_placed_;
    std::unordered_map<Id, std::size_t> places_;
    std::unordered_map<Id, const Region*> regions_;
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
