// Pointers' arithmetic, and the guard of an access.

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/read/llvm/importer.hpp"

namespace kernlet::compiler::llvm {
namespace {

using execution::FaultKind;

/// An address has its region's number above its offset.
constexpr unsigned offset_bits = 48;
constexpr std::int64_t half_a_region = std::int64_t{1} << (offset_bits - 1);

/// Wraps around.
std::int64_t plus_product(std::int64_t sum, std::int64_t a, std::int64_t b) {
    return std::int64_t(std::uint64_t(sum) + std::uint64_t(a) * std::uint64_t(b));
}

std::uint64_t lowest_bit_of(std::uint64_t number) { return number & -number; }

/// Tests the accesses to one region.
class Locator {
  public:
    Locator(Importer& self, std::uint32_t region)
        : self_(self), draft_(self.draft), region_(self.regions[region]),
          index_type_(region_.kind == Region::Kind::buffer && self.form.has_huge_buffer
                          ? draft_.wide
                          : draft_.word) {}

    Place locate(const Pointer& at, std::uint32_t size) {
        constexpr std::uint64_t longest_stride = 1 << 24;
        const std::uint64_t unit = at.offset.unit();
        const auto stride = std::int64_t(unit == 0               ? size
                                         : unit > longest_stride ? std::gcd(unit, longest_stride)
                                                                 : unit);
        const std::int64_t offset = (at.offset.constant % stride + stride) % stride;
        const std::int64_t steps = at.offset.constant / stride - (at.offset.constant % stride < 0);
        const Id base = self_.total({0, at.offset.terms}, stride);
        Place place{draft_.with(spv::OpIAdd, draft_.convert(index_type_, base), steps),
                    draft_.truth(true), std::uint64_t(stride), std::uint64_t(offset)};
        if (at.extent < size) {
            place.is_in_range = below(place.index, count(stride, offset + size));
            place.guard =
                draft_.both(place.is_in_range,
                            with_shortcut(fits(base, steps), at.offset.terms, stride, steps));
        }
        return place;
    }

    /// In bytes.
    Id size(Id type) {
        if (region_.kind != Region::Kind::buffer || region_.is_null) {
            return draft_.constant(type, region_.size);
        }
        const Draft::Detour start(draft_, 0);
        const Id bytes = draft_.pure(spv::OpArrayLength, index_type_,
                                     {variable_of(self_, region_), spirv::literal(0)});
        return draft_.convert(type, draft_.with(spv::OpISub, bytes, region_.skew));
    }

    /// On cpu, a lane that is not active loads too if its guard holds, and may have any value.
    static Id below(Importer& self, Id index, Id length) {
        Draft& draft = self.draft;
        const Id holds = self.environment.target == Target::cpu && !draft.known(index) &&
                                 draft.known(length) != 0
                             ? draft.pure(spv::OpULessThan, draft.boolean, {index, length})
                             : draft.compare(spv::OpULessThan, index, length);
        self.module.guard_tests.insert(holds);
        return holds;
    }

    static Id variable_of(Importer& self, Region& region) {
        return region.variable != 0 ? region.variable : region.variable = self.module.new_id();
    }

  private:
    Id below(Id index, Id length) { return below(self_, index, length); }

    /// How many elements have their first `reach` bytes within the region.
    Id count(std::uint64_t stride, std::uint64_t reach) {
        const Id bytes = size(index_type_);
        const Draft::Detour start(draft_, 0);
        const Id elements =
            draft_.with(spv::OpUDiv, draft_.with(spv::OpIAdd, bytes, stride - reach), stride);
        return reach <= stride ? elements
                               : draft_.select(draft_.compare(spv::OpULessThan, bytes,
                                                              draft_.constant(index_type_, reach)),
                                               draft_.constant(index_type_, 0), elements);
    }

    /// Whether the lower half of `base + steps` is the index itself, wherever it is within a
    /// region. Accesses that differ by a constant share this test.
    Id fits(Id base, std::int64_t steps) {
        constexpr std::int64_t period = std::int64_t{1} << 32, slack = 1 << 30;
        if (std::abs(steps / 2) >= slack / 4) {
            base = draft_.with(spv::OpIAdd, base, std::exchange(steps, 0));
        }
        const auto [low, high] = draft_.signed_range(base);
        if (index_type_ == draft_.wide ||
            (low >= std::int64_t(Form::huge_size) - period - steps && high < period - steps)) {
            return draft_.truth(true);
        }
        return low >= 0 ? is_under(base, period - slack)
                        : is_under(draft_.with(spv::OpIAdd, base, slack), period);
    }

    Id is_under(Id value, std::int64_t end) {
        const Id holds =
            draft_.compare(spv::OpULessThan, value, draft_.constant(draft_[value].type, end));
        self_.module.guard_tests.insert(holds);
        return holds;
    }

    /// An index surely fits if the sum of what stays the same in a loop does, and what moves is
    /// small. Those tests take no arithmetic in the loop.
    Id with_shortcut(Id fits, const std::vector<std::pair<Id, std::int64_t>>& terms,
                     std::int64_t stride, std::int64_t steps) {
        constexpr std::int64_t room = 1 << 30;
        if (draft_.known(fits) || self_.loops.empty() || std::abs(steps / 2) >= room / 4 ||
            terms.size() > 16) {
            return fits;
        }
        Sum fixed;
        Id surely = draft_.truth(true);
        for (const auto& [value, factor] : terms) {
            const Facts& facts = draft_[value];
            if ((facts.depends >> std::min<std::size_t>(self_.loops.size() - 1, 31) & 1) == 0) {
                fixed.add(value, factor);
                continue;
            }
            const bool is_word = facts.op == spv::OpUConvert || facts.op == spv::OpSConvert;
            surely = draft_.both(surely, is_under(is_word ? facts.operands[0] : value,
                                                  factor < 0 ? 0 : room / 16 / (factor / stride)));
        }
        surely = draft_.both(is_under(self_.total(fixed, stride), 2 * room), surely);
        return draft_.known(surely)
                   ? fits
                   : *self_.shortcuts
                          .insert(draft_.pure(spv::OpLogicalOr, draft_.boolean, {surely, fits}))
                          .first;
    }

    Importer& self_;
    Draft& draft_;
    Region& region_;
    const Id index_type_;
};

/// Names the element of a bad access as the source counts it.
void report_outside(Importer& self, std::uint32_t region, const Pointer& at, std::uint32_t size,
                    Id failed, Id value = 0) {
    Draft& draft = self.draft;
    const std::uint64_t element = at.element != 0 ? at.element : size;
    const Id first = self.total(at.offset), zero = draft.constant(draft.wide, 0);
    const Id byte = draft.select(draft.compare(spv::OpSLessThan, first, zero),
                                 draft.with(spv::OpISub, first, element - 1),
                                 draft.with(spv::OpIAdd, first, size - 1));
    self.report(FaultKind::bounds, failed, region == 0 ? "nullptr" : self.regions[region].name,
                draft.with(spv::OpSDiv, byte, element),
                draft.with(spv::OpUDiv, Locator(self, region).size(draft.wide), element), value);
}

} // namespace

void Sum::add(Id value, std::int64_t factor) {
    auto term = std::ranges::lower_bound(terms, value, {}, &std::pair<Id, std::int64_t>::first);
    if (term == terms.end() || term->first != value) {
        term = terms.insert(term, {value, 0});
    }
    if ((term->second = plus_product(term->second, factor, 1)) == 0) {
        terms.erase(term);
    }
}

void Sum::add(const Sum& other, std::int64_t factor) {
    constant = plus_product(constant, other.constant, factor);
    for (const auto& [value, own] : other.terms) {
        add(value, plus_product(0, own, factor));
    }
}

std::uint64_t Sum::unit() const {
    std::uint64_t unit = 0;
    for (const auto& [value, factor] : terms) {
        unit = std::gcd(unit, factor < 0 ? -std::uint64_t(factor) : std::uint64_t(factor));
    }
    return unit;
}

Sum Importer::as_sum(Id value, int depth) {
    const Facts& facts = draft[value];
    const auto [a, b, unused] = facts.operands;
    if (facts.op == spv::OpConstant) {
        return {std::int64_t(facts.bits)};
    }
    Sum sum;
    if (depth > 0 && (facts.op == spv::OpIAdd || facts.op == spv::OpISub)) {
        sum = as_sum(a, depth - 1);
        sum.add(as_sum(b, depth - 1), facts.op == spv::OpIAdd ? 1 : -1);
    } else if (depth > 0 && (facts.op == spv::OpIMul || facts.op == spv::OpShiftLeftLogical) &&
               draft.known(b)) {
        sum.add(as_sum(a, depth - 1),
                std::int64_t(facts.op == spv::OpIMul ? draft[b].bits : 1ULL << draft[b].bits));
    } else if ((facts.op == spv::OpUConvert || facts.op == spv::OpSConvert) &&
               draft[a].op == spv::OpIAdd && draft.known(draft[a].operands[1])) {
        // A constant leaves a word's sum if that cannot have wrapped.
        const std::int64_t added = draft[draft[a].operands[1]].range.low;
        const Id rest =
            draft.convert(draft.wide, draft[a].operands[0], facts.op == spv::OpSConvert);
        const Range range = draft[rest].range;
        const bool is_exact =
            range.low + added == facts.range.low && range.high + added == facts.range.high;
        sum = is_exact ? Sum{added, {{rest, 1}}} : Sum{0, {{value, 1}}};
    } else {
        sum.add(value, 1);
    }
    return sum;
}

Id Importer::total(const Sum& sum, std::int64_t unit) {
    Id result = draft.constant(draft.wide, 0);
    for (const auto& [value, factor] : sum.terms) {
        result = draft.apply(spv::OpIAdd, result, draft.with(spv::OpIMul, value, factor / unit));
    }
    return draft.with(spv::OpIAdd, result, sum.constant / unit);
}

Pointer Importer::advance(Pointer from, const Instruction& each, const Frame& frame) {
    for (std::size_t i = 0; i < each.steps.size(); ++i) {
        const Step& step = each.steps[i];
        const Operand& operand = each.operands[i + 1];
        const bool is_literal = operand.slot == none && operand.global == none;
        const Id index =
            is_literal
                ? 0
                : draft.convert(draft.wide,
                                draft.with_sign(value_of(operand, &frame).id, operand.type->bits),
                                true);
        const Sum count = is_literal ? Sum{std::int64_t(operand.bits)} : as_sum(index);
        const auto moved = std::uint64_t(plus_product(step.offset, count.constant, step.stride));
        if (i == 0 && step.stride != 0 && (each.steps.size() == 1 || count != Sum())) {
            from.element = step.stride;
        }
        if (i == 0 && count != Sum() && !from.subscripts.empty()) {
            from.subscripts.clear();
            from.extent = 0;
        }
        // An array of one is how C ends a struct in an array of any length.
        const bool is_open = step.length == 1 && regions[from.region].kind != Region::Kind::thread;
        if (step.length != 0 && !is_open &&
            (!count.terms.empty() || std::uint64_t(count.constant) >= step.length)) {
            const Id whole = is_literal ? draft.constant(draft.wide, operand.bits) : index;
            const auto [low, high] = draft.signed_range(whole);
            const bool is_short =
                low >= INT32_MIN && high <= UINT32_MAX && step.length <= INT32_MAX;
            const Id compared = is_short ? draft.convert(draft.word, whole) : whole;
            from.subscripts.push_back(
                {Locator::below(*this, compared, draft.constant(draft[compared].type, step.length)),
                 whole, step.length, step.length * step.stride == regions[from.region].size});
            from.extent = from.extent >= step.length * step.stride ? step.stride : 0;
        } else {
            from.extent = count.terms.empty() && moved < from.extent ? from.extent - moved : 0;
        }
        from.offset.constant = plus_product(from.offset.constant, step.offset, 1);
        from.offset.add(count, step.stride);
    }
    return from;
}

bool Importer::shows_address(std::uint32_t id) const {
    const Region& region = regions[id];
    return program.own_addresses && region.kind == Region::Kind::buffer && !region.is_null &&
           program.bindings[region.binding].kind == BindingKind::storage;
}

Id Importer::own_address(std::uint32_t id) {
    const std::uint32_t binding = regions[id].binding;
    program.bindings[binding].is_addressed = true;
    const Draft::Detour start(draft, 0);
    return draft.reuse({spv::OpConvertPtrToU, id}, false, [&] {
        const auto table = std::ranges::find(regions, program.own_addresses, &Region::binding);
        const Pointer place{.offset = {8 * std::int64_t{binding}}, .extent = 8};
        const Cells cells = fetch_from(table - regions.begin(), place, 8, {8}, draft.truth(true));
        return read(cells, 0, 8, Kind::integer).id;
    });
}

Id Importer::address_of(const Pointer& pointer) {
    const Id number = region_number(pointer);
    Sum sum = pointer.offset;
    sum.add(as_sum(draft.convert(draft.wide, number)), std::int64_t{1} << offset_bits);
    for (const std::uint32_t id : pointer.regions()) {
        if (!shows_address(id)) {
            escaped.insert(id);
            continue;
        }
        const Id moved = draft.with(spv::OpISub, own_address(id), std::uint64_t{id} << offset_bits);
        sum.add(as_sum(draft.select(draft.compare(spv::OpIEqual, number, draft.uint(id)), moved,
                                    draft.constant(draft.wide, 0))),
                1);
    }
    return total(sum);
}

Pointer Importer::at_address(Id address) {
    Pointer pointer{.offset = as_sum(address)};
    const std::uint64_t region =
        (std::uint64_t(pointer.offset.constant) + half_a_region) >> offset_bits;
    if (pointer.offset.terms.empty() || (region != 0 && escaped.contains(region))) {
        pointer.region = escaped.contains(region) ? region : 0;
        pointer.offset.constant =
            plus_product(pointer.offset.constant, pointer.region, -2 * half_a_region);
        return pointer;
    }
    if (has_addresses && escaped.size() == escaped.count(0)) {
        return pointer;
    }
    // No region's number reaches the highest bit, which each buffer address has.
    const Id zero = draft.constant(draft.wide, 0);
    const Id is_outside =
        has_addresses ? draft.compare(spv::OpSLessThan, address, zero) : draft.truth(false);
    const Id which = draft.with(spv::OpShiftRightLogical,
                                draft.with(spv::OpIAdd, address, half_a_region), offset_bits);
    pointer.which = draft.convert(draft.word, draft.select(is_outside, zero, which));
    pointer.candidates = escaped;
    pointer.candidates.insert(0);
    pointer.offset = {
        0, {{draft.select(is_outside, address, draft.with_sign(address, offset_bits)), 1}}};
    return pointer;
}

Id Importer::is_valid(const Pointer& at) {
    Id all = draft.truth(true);
    for (const auto& [holds, index, length, names_region] : at.subscripts) {
        if (checks.bounds) {
            report(FaultKind::bounds, draft.negated(holds),
                   names_region && at.which == 0 ? regions[at.region].name : "", index,
                   draft.constant(draft.wide, length));
        }
        all = draft.both(all, holds);
    }
    return all;
}

Cells Importer::read_null(std::uint32_t region, const Pointer& at, std::uint64_t size, Id guard) {
    const Id zero = draft.add(spv::OpCopyObject, draft.word, {draft.uint(0)});
    report_outside(*this, region, at, std::max<std::uint64_t>(size, 1), guard, zero);
    Cells cells;
    for (std::uint64_t offset = 0; offset < size; offset = cells.back().end()) {
        cells.push_back({offset, size - offset >= 4 ? 4U : 1U, Kind::integer, zero});
    }
    return cells;
}

Place Importer::locate(std::uint32_t region, const Pointer& at, std::uint32_t size, Id guard,
                       bool must_be_aligned) {
    if (goes_by_address(region)) {
        // `lower_addresses` checks it.
        return {total(at.offset), guard, 1, 0, size};
    }
    Place place = Locator(*this, region).locate(at, size);
    if (checks.bounds) {
        report_outside(*this, region, at, size, draft.both(guard, draft.negated(place.guard)));
    }
    place.guard = draft.both(guard, place.guard);
    place.offset += regions[region].skew;
    const std::int64_t constant = plus_product(at.offset.constant, regions[region].skew, 1);
    std::uint64_t bits = std::uint64_t(constant) | size;
    for (const auto& [value, factor] : at.offset.terms) {
        bits |= std::uint64_t(factor) << std::min(draft[value].zeros, 4U);
    }
    place.alignment = lowest_bit_of(bits);
    // A GPU cannot make an access that is less aligned than its type says.
    const Region::Kind kind = regions[region].kind;
    if (place.alignment < size && (kind == Region::Kind::buffer || kind == Region::Kind::group) &&
        (must_be_aligned || checks.bounds || checks.undefined ||
         environment.target != Target::cpu)) {
        const Id low = draft.convert(draft.word, total({constant & (size - 1), at.offset.terms}));
        const Id is_aligned = draft.compare(
            spv::OpIEqual, draft.with(spv::OpBitwiseAnd, low, size - 1), draft.uint(0));
        report(FaultKind::alignment, draft.both(guard, draft.negated(is_aligned)),
               regions[region].name, 0, draft.uint(size));
        place.guard = draft.both(place.guard, is_aligned);
        place.alignment = size;
    }
    return place;
}

Id Importer::chain(std::uint32_t region, const Place& place, Id type) {
    if (goes_by_address(region)) {
        module.require(spv::CapabilityPhysicalStorageBufferAddresses);
        module.memory_model.operands[0] =
            spirv::literal(spv::AddressingModelPhysicalStorageBuffer64);
        require_narrow_accesses(module, type);
        return draft.add(spv::OpConvertUToPtr,
                         module.pointer_type(spv::StorageClassPhysicalStorageBuffer, type),
                         {draft.with(spv::OpIMul, place.index, place.stride)});
    }
    const Region::Kind kind = regions[region].kind;
    const auto storage = kind == Region::Kind::buffer  ? spv::StorageClassStorageBuffer
                         : kind == Region::Kind::group ? spv::StorageClassWorkgroup
                                                       : spv::StorageClassPrivate;
    const Id made = draft.add(spv::OpRawAccessChainNV, module.pointer_type(storage, type),
                              {Locator::variable_of(*this, regions[region]),
                               draft.uint(place.stride), place.index, draft.uint(place.offset)});
    range_tests[made] = place.is_in_range;
    return made;
}

} // namespace kernlet::compiler::llvm
