#include "compiler/read/llvm/pieces.hpp"

#include <algorithm>
#include <bit>

namespace kernlet::compiler::llvm {

using namespace spv;

Listing::Listing(Importer& self, std::vector<spirv::Instruction> code)
    : self_(self), draft_(self.draft), module_(self.module), old_(std::move(code)),
      layouts_(module_) {
    for (std::size_t i = 0; i < old_.size(); ++i) {
        places_[old_[i].result] = i;
    }
    for (const Region& region : self.regions) {
        regions_[region.variable] = &region;
    }
}

const spirv::Instruction* Listing::maker_of(Id value) const {
    return value != 0 && places_.contains(value) ? &old_[places_.at(value)] : nullptr;
}

const spirv::Instruction& Listing::chain_of(const Load& load) const {
    return *maker_of(old_[load.place][0]);
}

const Region* Listing::region_at(const spirv::Instruction& access) const {
    const spirv::Instruction* chain = maker_of(access[0]);
    return chain && chain->op == OpRawAccessChainNV ? regions_.at((*chain)[0]) : nullptr;
}

std::optional<Listing::Load> Listing::load_at(std::size_t place) {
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
    return maker_of(load.base) && module_.type_of(load.base) == draft_.word ? std::optional(load)
                                                                            : std::nullopt;
}

std::uint64_t Listing::size_of(std::span<const Load> loads) {
    return std::ranges::max_element(loads, {}, &Load::end)->end() - loads[0].start;
}

/// What the launch brings, such as the length of a row, is taken to be aligned.
Listing::Spacing Listing::spacing_of(Id value, int depth) {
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
        return times(operand(0), factor ? Spacing{std::uint64_t{1} << std::countr_zero(by | widest),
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
bool Listing::is_given(Id value) const {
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
std::uint64_t Listing::alignment_of(const Load& load) const {
    const Region& region = *regions_.at(load.variable);
    return region.kind == Region::Kind::buffer ? self_.form.arguments[region.binding].alignment
                                               : widest;
}

/// A GPU is slow with many narrow loads whose lanes lie apart. If they cannot be aligned, wide
/// loads take in all their bytes, and some before and after.
std::optional<Listing::Piece> Listing::window_at(std::span<const Load> loads) {
    const Load& first = loads[0];
    const Spacing spacing = spacing_of(first.base);
    std::size_t count = 1;
    while (count < loads.size() && loads[count].family() == first.family() &&
           loads[count].size == first.size && loads[count].start <= loads[count - 1].end() &&
           loads[count].end() - first.start <= 32) {
        ++count;
    }
    const Piece piece{loads.first(count), true};
    const spirv::Instruction* test = maker_of(self_.range_tests[old_[piece.loads.back().place][0]]);
    const bool is_worth = count >= 4 && size_of(piece.loads) > 10 && first.size <= 2 &&
                          spacing.step * first.stride >= 8 &&
                          (spacing.multiple * first.stride | first.start) % 4 != 0;
    const Region& region = *regions_.at(first.variable);
    const bool can = test && region.kind == Region::Kind::buffer && region.skew == 0 &&
                     alignment_of(first) == widest;
    return is_worth && can && self_.environment.target != Target::cpu ? std::optional(piece)
                                                                      : std::nullopt;
}

Listing::Piece Listing::piece_at(std::span<const Load> loads) {
    if (const auto window = window_at(loads)) {
        return *window;
    }
    const Load& first = loads[0];
    const Spacing spacing = spacing_of(first.base);
    // `cpu` needs no alignment, but is faster with single loads where lanes lie side by side.
    const std::uint64_t most =
        self_.environment.target == Target::cpu
            ? spacing.step * first.stride
            : std::uint64_t{1} << std::countr_zero(spacing.multiple * first.stride | first.start |
                                                   alignment_of(first));
    std::size_t count = 1;
    std::int64_t end = first.end();
    for (std::size_t i = 1;
         i < loads.size() && loads[i].family() == first.family() && loads[i].start <= end; ++i) {
        end = std::max(end, loads[i].end());
        const auto size = std::uint64_t(end - first.start);
        if (size > std::min(most, widest) || (loads[i].start - first.start) % loads[i].size != 0) {
            break;
        }
        count = size >= 4 && std::has_single_bit(size) ? i + 1 : count;
    }
    return {loads.first(count)};
}

} // namespace kernlet::compiler::llvm
