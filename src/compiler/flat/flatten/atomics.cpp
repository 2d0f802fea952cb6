// Atomic operations, fences and barriers.

#include "compiler/flat/flatten/flattener.hpp"

namespace kernlet::compiler::flat {
namespace {

const std::uint32_t outside_the_group =
    spv::MemorySemanticsUniformMemoryMask | spv::MemorySemanticsImageMemoryMask;

/// A bit for each execution::Memory that semantics name.
std::uint32_t memories_in(std::uint64_t mask) {
    return (mask & spv::MemorySemanticsUniformMemoryMask ? 1 : 0) |
           (mask & spv::MemorySemanticsWorkgroupMemoryMask ? 2 : 0) |
           (mask & spv::MemorySemanticsImageMemoryMask ? 4 : 0);
}

/// Adds a fence if these semantics order memory.
void fence(Flattener& self, Id scope, Id semantics) {
    const std::uint32_t orders = spv::MemorySemanticsAcquireMask | spv::MemorySemanticsReleaseMask |
                                 spv::MemorySemanticsAcquireReleaseMask |
                                 spv::MemorySemanticsSequentiallyConsistentMask;
    const std::uint64_t mask = self.module.integer(semantics), reach = self.module.integer(scope);
    if (mask & orders) {
        const bool far = (reach <= spv::ScopeDevice || reach == spv::ScopeQueueFamily) &&
                         (mask & outside_the_group) != 0;
        self.code.add({.op = far ? Op::device_fence : Op::group_fence, .which = memories_in(mask)});
    }
}

void barrier(Flattener& self, const Instruction& each) {
    if (const std::uint64_t reach = self.module.integer(each[1]);
        (reach <= spv::ScopeDevice || reach == spv::ScopeQueueFamily) &&
        (self.module.integer(each[2]) & outside_the_group) != 0) {
        fence(self, each[1], each[2]);
    }
    if (volume(self.group_size) == 1) {
        return;
    }
    if (self.module.integer(each[0]) == spv::ScopeSubgroup) {
        self.code.add(Op::lane_barrier, Type::none, {});
    } else {
        if (self.marks_barriers) {
            self.code.add(
                {.op = Op::group_fence, .which = memories_in(self.module.integer(each[2]))});
        }
        self.code.barrier();
    }
}

/// The operation, and its combiner.
std::pair<Op, Op> operation_for(spv::Op op) {
    switch (op) {
    case spv::OpAtomicLoad: return {Op::atomic_load, Op::copy};
    case spv::OpAtomicStore: return {Op::atomic_store, Op::copy};
    case spv::OpAtomicExchange: return {Op::atomic, Op::copy};
    case spv::OpAtomicCompareExchange:
    case spv::OpAtomicCompareExchangeWeak: return {Op::compare_swap, Op::copy};
    case spv::OpAtomicSMin: return {Op::atomic, Op::minimum_signed};
    case spv::OpAtomicSMax: return {Op::atomic, Op::maximum_signed};
    case spv::OpAtomicUMin: return {Op::atomic, Op::minimum};
    case spv::OpAtomicUMax: return {Op::atomic, Op::maximum};
    case spv::OpAtomicAnd: return {Op::atomic, Op::bit_and};
    case spv::OpAtomicOr: return {Op::atomic, Op::bit_or};
    case spv::OpAtomicXor: return {Op::atomic, Op::bit_xor};
    default: return {Op::atomic, Op::add};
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

/// What an operation on a float leaves in memory, where it finds `old`.
Term changed_float(Flattener& self, const Instruction& each, Number number, Term old) {
    if (each.op == spv::OpAtomicLoad) {
        return old;
    }
    const Term a = number.widen(old), b = self.widened(each[3])[0];
    switch (each.op) {
    case spv::OpAtomicFAddEXT: return number.narrow(a + b);
    case spv::OpAtomicFMinEXT: return number.narrow(minimum(a, b));
    case spv::OpAtomicFMaxEXT: return number.narrow(maximum(a, b));
    default: return self.scalar(each[3]);
    }
}

/// An operation on a float, through those on integers. It gives the old value.
Term change_bits(Flattener& self, const Instruction& each, const Pointer& at, Term guard,
                 Number number) {
    const Number word{Number::Kind::integer, number.bits};
    const auto run = [&](const Terms& operands, spv::Op instruction) {
        const auto [op, combiner] = operation_for(instruction);
        return self.access(op, at, guard, word, 1, operands, combiner).front();
    };
    if (number.bits > 16 && each.op != spv::OpAtomicFMinEXT && each.op != spv::OpAtomicFMaxEXT) {
        Terms operands = operands_of(self, each, number.stored());
        for (Term& operand : operands) {
            operand = bitcast(word.stored(), operand);
        }
        return bitcast(number.stored(), run(operands, each.op));
    }
    // The first guess is 0, which is also what an access gives whose guard is false.
    Label retry, done;
    self.code.jump(retry, {self.code.constant(word.stored(), 0)});
    const Term guess = self.code.place_header(retry).front();
    const Term changed = changed_float(self, each, number, bitcast(number.stored(), guess));
    const Term found = run({guess, bitcast(word.stored(), changed)}, spv::OpAtomicCompareExchange);
    self.code.branch(equal(found, guess), done, {found}, retry, {found});
    return bitcast(number.stored(), self.code.place(done).front());
}

void atomic(Flattener& self, const Instruction& each) {
    const Pointer at = self.pointer(each[0]);
    const Number number = self.number_of(at.type);
    // A texel outside its image has an offset of all ones.
    const Term guard = at.storage == spv::StorageClassImage
                           ? self.guard_of(each) & !equal(at.index, like(at.index, -1))
                           : self.guard_of(each);
    fence(self, each[1], each[2]);
    if (number.is_real() && (each.op != spv::OpAtomicFAddEXT || number.bits == 16)) {
        self.define(each, Terms{change_bits(self, each, at, guard, number)});
    } else {
        const auto [op, combiner] = operation_for(each.op);
        self.define(each, self.access(op, at, guard, number, 1,
                                      operands_of(self, each, number.stored()), combiner));
    }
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

} // namespace kernlet::compiler::flat
