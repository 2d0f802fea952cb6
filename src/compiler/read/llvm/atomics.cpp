// The intrinsics by which threads share memory: atomic operations, fences and barriers.

#include <algorithm>

#include "compiler/read/llvm/importer.hpp"

namespace kernlet::compiler::llvm {
namespace {

using namespace spv;

const std::unordered_map<std::string_view, Op> atomic_operations{
    {"atomic_load", OpAtomicLoad},
    {"atomic_store", OpAtomicStore},
    {"atomic_exchange", OpAtomicExchange},
    {"atomic_compare", OpAtomicCompareExchange},
    {"atomic_add", OpAtomicIAdd},
    {"atomic_and", OpAtomicAnd},
    {"atomic_or", OpAtomicOr},
    {"atomic_xor", OpAtomicXor},
    {"atomic_min", OpAtomicUMin},
    {"atomic_max", OpAtomicUMax},
    {"atomic_signed_min", OpAtomicSMin},
    {"atomic_signed_max", OpAtomicSMax}};

/// The operands after the pointer are the value, and what a comparison expects.
Id atomic_in(Importer& self, const Intrinsic& call, Op op, std::uint32_t region, Id guard) {
    Draft& draft = self.draft;
    const Pointer& at = call.pointer(0);
    const unsigned bytes = call.site.type->size;
    Id value = call[1];
    const Id type = draft[value].type;
    const Region::Kind kind = self.regions[region].kind;
    if ((kind == Region::Kind::thread || kind == Region::Kind::table) && at.which == 0) {
        self.refuse("an atomic object must be in device or threadgroup memory");
    }
    const bool is_admitted = self.admits(region, at, op != OpAtomicLoad) &&
                             kind != Region::Kind::thread && kind != Region::Kind::table;
    Place place = is_admitted ? self.locate(region, at, bytes, guard, true)
                              : Place{.guard = draft.truth(false)};
    // A comparison that is left out must seem to succeed, or a loop around it would never end.
    const Id skipped = op == OpAtomicCompareExchange ? call[2] : draft.constant(type, 0);
    if (draft.known(place.guard) == 0) {
        return skipped;
    }
    // A byte is loaded, set or cleared through its word.
    Id shift = draft.uint(0);
    if (bytes == 1) {
        const Id offset =
            draft.with(OpIAdd, draft.convert(draft[place.index].type, self.total(at.offset)),
                       self.regions[region].skew);
        shift =
            draft.with(OpIMul, draft.with(OpBitwiseAnd, draft.convert(draft.word, offset), 3), 8);
        place = {draft.with(OpUDiv, offset, 4), place.guard, 4};
        const Id others =
            draft.with(OpBitwiseXor, draft.apply(OpShiftLeftLogical, draft.uint(255), shift), ~0U);
        value = draft.apply(OpBitwiseOr, draft.apply(OpShiftLeftLogical, value, shift),
                            op == OpAtomicAnd ? others : draft.uint(0));
    }
    if (type == draft.single) {
        op = OpAtomicFAddEXT;
        self.module.require(CapabilityAtomicFloat32AddEXT);
        self.module.extensions.insert("SPV_EXT_shader_atomic_float_add");
    } else if (type == draft.wide) {
        self.module.require(CapabilityInt64Atomics);
    }
    spirv::Operands operands{self.chain(region, place, type),
                             draft.uint(kind == Region::Kind::group ? ScopeWorkgroup : ScopeDevice),
                             draft.uint(0)};
    if (op == OpAtomicCompareExchange) {
        operands.insert(operands.end(), {draft.uint(0), value, call[2]});
    } else if (op != OpAtomicLoad) {
        operands.emplace_back(value);
    }
    const Id found =
        draft.add(op, op == OpAtomicStore ? 0 : type, std::move(operands), place.guard);
    return op == OpAtomicStore             ? skipped
           : op == OpAtomicCompareExchange ? draft.select(place.guard, found, skipped)
           : bytes == 1 ? draft.wrapped(draft.apply(OpShiftRightLogical, found, shift), 8)
                        : found;
}

Id atomic(Importer& self, const Intrinsic& call, Op op) {
    Draft& draft = self.draft;
    const Pointer& at = call.pointer(0);
    const Id valid = self.is_valid(at);
    Id result = 0;
    for (const std::uint32_t region : at.regions()) {
        const Id chosen = at.which == 0 ? draft.truth(true)
                                        : draft.compare(OpIEqual, at.which, draft.uint(region));
        const Id found = atomic_in(self, call, op, region, draft.both(valid, chosen));
        result = result == 0 ? found : draft.select(chosen, found, result);
    }
    return result;
}

/// Of Metal's mem_flags. Group memory is always ordered.
std::uint32_t semantics_of(Importer& self, std::uint64_t flags) {
    constexpr std::uint64_t device = 1, texture = 4;
    self.shares_buffers |= (flags & device) != 0;
    return MemorySemanticsAcquireReleaseMask | MemorySemanticsWorkgroupMemoryMask |
           (flags & device ? MemorySemanticsUniformMemoryMask : MemorySemanticsMaskNone) |
           (flags & texture ? MemorySemanticsImageMemoryMask : MemorySemanticsMaskNone);
}

} // namespace

std::optional<Id> call_atomic(Importer& self, const Intrinsic& call) {
    Draft& draft = self.draft;
    if (const auto operation = atomic_operations.find(call.name);
        operation != atomic_operations.end()) {
        return atomic(self, call, operation->second);
    }
    if (call.name == "adds_floats") {
        return draft.truth(!self.is_vulkan ||
                           (self.environment.features.contains("atomic_f32") &&
                            std::ranges::none_of(call.pointer(0).regions(), [&](std::uint32_t id) {
                                return self.regions[id].kind == Region::Kind::group;
                            })));
    }
    if (call.name == "fence") {
        draft.add(OpMemoryBarrier, 0,
                  {draft.uint(ScopeDevice), draft.uint(semantics_of(self, ~0U))});
        return 0;
    }
    if (call.name != "group_barrier" && call.name != "lane_barrier") {
        return std::nullopt;
    }
    if (call.name == "lane_barrier") {
        require_simd_groups(self, {});
    }
    const std::uint64_t flags = draft.known(call[0]).value_or(~0U), threadgroup = 2;
    // Each barrier orders group memory, but the checker holds a kernel to what it has asked for.
    const bool leaves_out_group =
        self.checks.race && call.name == "group_barrier" && (flags & threadgroup) == 0;
    const std::uint32_t semantics =
        semantics_of(self, flags) &
        ~(leaves_out_group ? MemorySemanticsWorkgroupMemoryMask : MemorySemanticsMaskNone);
    const Id threads = draft.uint(call.name == "lane_barrier" ? ScopeSubgroup : ScopeWorkgroup);
    // The checker takes it for the fence by which a group hands data to another.
    const bool is_fence = self.checks.race && (semantics & MemorySemanticsUniformMemoryMask) != 0;
    draft.add(OpControlBarrier, 0,
              {threads, is_fence ? draft.uint(ScopeDevice) : threads, draft.uint(semantics)});
    self.program.knows_of_groups = true;
    self.is_in_lockstep = false;
    return 0;
}

} // namespace kernlet::compiler::llvm
