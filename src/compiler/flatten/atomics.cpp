// Atomic operations, fences and barriers.

#include "compiler/flatten/flattener.hpp"

namespace kernlet::shader::flat {
namespace {

/// Adds a fence if these semantics order memory.
void fence(Flattener& self, Id scope, Id semantics) {
    const std::uint32_t orders =
        spv::MemorySemanticsAcquireMask | spv::MemorySemanticsReleaseMask |
        spv::MemorySemanticsAcquireReleaseMask | spv::MemorySemanticsSequentiallyConsistentMask;
    const std::uint32_t outside_the_group =
        spv::MemorySemanticsUniformMemoryMask | spv::MemorySemanticsImageMemoryMask;
    const std::uint64_t mask = self.module.integer(semantics), reach = self.module.integer(scope);
    if (mask & orders) {
        const bool far = (reach <= spv::ScopeDevice || reach == spv::ScopeQueueFamily) &&
                         (mask & outside_the_group) != 0;
        self.code.add(Op::fence, Type::none, {}, far);
    }
}

void barrier(Flattener& self, const Instruction& each) {
    if (const std::uint64_t reach = self.module.integer(each[1]);
        (reach <= spv::ScopeDevice || reach == spv::ScopeQueueFamily) &&
        (self.module.integer(each[2]) & spv::MemorySemanticsUniformMemoryMask) != 0) {
        fence(self, each[1], each[2]);
    }
    if (self.group_size[0] * self.group_size[1] * self.group_size[2] == 1) {
        return;
    }
    if (self.module.integer(each[0]) == spv::ScopeSubgroup) {
        self.code.add(Op::lane_barrier, Type::none, {});
    } else {
        self.code.barrier();
    }
}

std::string_view function_for(spv::Op op) {
    switch (op) {
    case spv::OpAtomicLoad: return "atomic_load";
    case spv::OpAtomicStore: return "atomic_store";
    case spv::OpAtomicExchange: return "atomic_swap";
    case spv::OpAtomicCompareExchange:
    case spv::OpAtomicCompareExchangeWeak: return "atomic_compare_swap";
    case spv::OpAtomicSMin: return "atomic_min_signed";
    case spv::OpAtomicSMax: return "atomic_max_signed";
    case spv::OpAtomicUMin:
    case spv::OpAtomicFMinEXT: return "atomic_min";
    case spv::OpAtomicUMax:
    case spv::OpAtomicFMaxEXT: return "atomic_max";
    case spv::OpAtomicAnd: return "atomic_and";
    case spv::OpAtomicOr: return "atomic_or";
    case spv::OpAtomicXor: return "atomic_xor";
    default: return "atomic_add";
    }
}

Terms operands_of(Flattener& self, const Instruction& each, Type type) {
    switch (each.op) {
    case spv::OpAtomicLoad: return {};
    case spv::OpAtomicIIncrement: return {self.code.number(type, 1)};
    case spv::OpAtomicIDecrement: return {self.code.number(type, -1)};
    case spv::OpAtomicISub: return {-self.scalar(each[3])};
    case spv::OpAtomicCompareExchange:
    case spv::OpAtomicCompareExchangeWeak: return {self.scalar(each[5]), self.scalar(each[4])};
    default: return {self.scalar(each[3])};
    }
}

void atomic(Flattener& self, const Instruction& each) {
    const Pointer at = self.pointer(each[0]);
    const Number number = self.number_of(at.type);
    if (number.bits < 32) {
        throw self.module.error("cuda and cpu have no atomic operations on numbers of 16 bits");
    }
    // A texel outside its image has an offset of all ones.
    const Term guard = at.storage == spv::StorageClassImage
                           ? self.guard_of(each) & !equal(at.index, like(at.index, -1))
                           : self.guard_of(each);
    fence(self, each[1], each[2]);
    self.define(each, self.access(Op::atomic, at, guard, number, 1,
                                  operands_of(self, each, number.stored()), function_for(each.op)));
    fence(self, each[1], each[2]);
}

} // namespace

bool flatten_atomic(Flattener& self, const Instruction& each) {
    if (spirv::is_atomic(each.op)) {
        atomic(self, each);
    } else if (each.op == spv::OpControlBarrier) {
        barrier(self, each);
    } else if (each.op == spv::OpMemoryBarrier) {
        fence(self, each[0], each[1]);
    } else {
        return false;
    }
    return true;
}

} // namespace kernlet::shader::flat
