#include "compiler/spirv/passes/sources.hpp"

#include <algorithm>

namespace kernlet::compiler::passes {

using namespace spirv;

namespace {

Range only(std::uint64_t bits, std::uint32_t width) {
    const std::int64_t value = std::int64_t(bits << (64 - width)) >> (64 - width);
    return {value, value};
}

std::uint32_t integer_width(const Module& module, Id type) {
    const Instruction& scalar = module.scalar_of(type);
    return scalar.op == spv::OpTypeInt ? scalar[0] : 0;
}

} // namespace

std::optional<Range> combine(spv::Op op, std::optional<Range> a, std::optional<Range> b,
                             std::uint32_t width) {
    if (!a || !b) {
        return std::nullopt;
    }
    const auto apply = [&](auto x, auto y) {
        return op == spv::OpIAdd ? x + y : op == spv::OpISub ? x - y : x * y;
    };
    if (a->low == a->high && b->low == b->high) {
        return only(apply(std::uint64_t(a->low), std::uint64_t(b->low)), width);
    }
    const auto [low, high] = std::minmax(
        {apply(double(a->low), double(b->low)), apply(double(a->low), double(b->high)),
         apply(double(a->high), double(b->low)), apply(double(a->high), double(b->high))});
    const auto end = double(1ULL << (std::min(width, 32U) - 1));
    return low >= -end && high < end ? std::optional(Range{std::int64_t(low), std::int64_t(high)})
                                     : std::nullopt;
}

Sources::Sources(const Module& module) : module_(module) {
    std::vector<Site> writes;
    for (const Instruction& each : module.globals) {
        if (each.op == spv::OpVariable) {
            note({&each, 0, 0}, writes);
        }
    }
    for (const auto& [id, function] : module.functions) {
        const Flow& flow = flows_.try_emplace(id, function).first->second;
        for (std::size_t position = 0; position < flow.blocks.size(); ++position) {
            for (const Instruction& each : flow.blocks[position]) {
                definitions_[each.result] = {&each, id, position};
                note({&each, id, position}, writes);
            }
        }
    }
    for (const Site& site : writes) {
        const Instruction& each = *site.instruction;
        if (const Id variable = variable_of(each.result != 0 ? each.result : each[0])) {
            writes_[variable].push_back(site);
        }
    }
}

void Sources::note(const Site& site, std::vector<Site>& writes) {
    const Instruction& each = *site.instruction;
    const auto join = [&](Id a, Id b) {
        a = variable_of(a);
        b = variable_of(b);
        if (a != b && a != 0 && b != 0) {
            bases_[a] = b;
        }
    };
    if (is_access_chain(each.op) || each.op == spv::OpCopyObject) {
        join(each.result, each[0]);
    } else if (each.op == spv::OpFunctionCall) {
        for (std::size_t i = 1; const Instruction& to : module_.functions.at(each[0]).parameters) {
            join(each[i], to.result);
            passed_[to.result].push_back(each[i++]);
        }
    } else if (each.op == spv::OpReturnValue) {
        passed_[site.function].push_back(each[0]);
    } else if (each.op == spv::OpStore || each.op == spv::OpCopyMemory ||
               (each.op == spv::OpVariable && each.operands.size() > 1)) {
        writes.push_back(site);
    }
}

const Sources::Site* Sources::definition(Id value) const {
    const auto found = definitions_.find(value);
    return found == definitions_.end() ? nullptr : &found->second;
}

Id Sources::variable_of(Id pointer) const {
    const Instruction& type = module_.definition(module_.type_of(pointer));
    if (type.op != spv::OpTypePointer ||
        (type[0] != spv::StorageClassFunction && type[0] != spv::StorageClassPrivate)) {
        return 0;
    }
    while (bases_.contains(pointer)) {
        pointer = bases_.at(pointer);
    }
    return pointer;
}

std::span<const Sources::Site> Sources::writes_to(Id variable) const {
    const auto found = writes_.find(variable);
    return found == writes_.end() ? std::span<const Site>() : found->second;
}

std::span<const Id> Sources::passed_as(Id id) const {
    const auto found = passed_.find(id);
    return found == passed_.end() ? std::span<const Id>() : found->second;
}

std::optional<Range> Sources::range_of(Id value) const {
    const std::uint32_t width = integer_width(module_, module_.type_of(value));
    // The empty entry ends a search that comes back to this value.
    if (ranges_.try_emplace(value).second && width != 0) {
        const Site* site = definition(value);
        const Instruction* each = site ? site->instruction : module_.global(value);
        const auto range = each ? work_out(*each, width) : range_of(passed_as(value));
        ranges_[value] = range;
    }
    return ranges_[value];
}

std::optional<Range> Sources::range_of(std::span<const Id> values) const {
    std::optional<Range> all;
    for (const Id value : values) {
        const auto one = range_of(value);
        if (!one) {
            return std::nullopt;
        }
        all = all ? Range{std::min(all->low, one->low), std::max(all->high, one->high)} : one;
    }
    return all;
}

std::optional<Range> Sources::range_in(Id pointer) const {
    const Site* chain = definition(pointer);
    const Id whole =
        chain && is_access_chain(chain->instruction->op) ? (*chain->instruction)[0] : pointer;
    switch (module_.decoration(whole, spv::DecorationBuiltIn).value_or(spv::BuiltInMax)) {
    case spv::BuiltInLocalInvocationId:
    case spv::BuiltInLocalInvocationIndex:
    case spv::BuiltInSubgroupId:
    case spv::BuiltInSubgroupLocalInvocationId: return Range{0, 1 << 16};
    default: break;
    }
    std::vector<Id> written;
    for (const Site& write : writes_to(variable_of(pointer))) {
        written.push_back((*write.instruction)[1]);
    }
    return range_of(written);
}

std::optional<Range> Sources::work_out(const Instruction& each, std::uint32_t width) const {
    switch (each.op) {
    case spv::OpConstant:
    case spv::OpConstantNull: return only(module_.integer(each.result), width);
    case spv::OpConstantComposite:
        return range_of(std::vector<Id>(each.operands.begin(), each.operands.end()));
    case spv::OpFunctionCall: return range_of(passed_as(each[0]));
    case spv::OpLoad: return range_in(each[0]);
    case spv::OpIAdd:
    case spv::OpISub:
    case spv::OpIMul: return combine(each.op, range_of(each[0]), range_of(each[1]), width);
    case spv::OpSNegate: return combine(spv::OpISub, Range{}, range_of(each[0]), width);
    case spv::OpCompositeExtract:
        if (const Instruction* whole = module_.global(each[0]);
            whole && whole->op == spv::OpConstantComposite) {
            return range_of((*whole)[each[1]]);
        }
        [[fallthrough]];
    case spv::OpCopyObject:
    case spv::OpBitcast:
        return integer_width(module_, module_.type_of(each[0])) == width ? range_of(each[0])
                                                                         : std::nullopt;
    case spv::OpUMod:
    case spv::OpBitwiseAnd:
    case spv::OpUDiv:
    case spv::OpShiftRightLogical: {
        // None of these passes that operand.
        const auto most = range_of(each[each.op == spv::OpUMod || each.op == spv::OpBitwiseAnd]);
        return most && most->low >= 0 ? std::optional(Range{0, most->high}) : std::nullopt;
    }
    default: return std::nullopt;
    }
}

} // namespace kernlet::compiler::passes
