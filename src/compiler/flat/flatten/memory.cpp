// Pointers, loads and stores.

#include "compiler/flat/flatten/flattener.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace kernlet::compiler::flat {
namespace {

/// The bytes in a region that a variable pointer can reach; at most 4 Gi of `unit`s of a buffer.
Term size_of(Builder& code, std::uint32_t region, std::uint64_t unit) {
    if (code.code.regions[region].kind == Region::Kind::group) {
        return code.constant(Type::u64, code.code.regions[region].size);
    }
    const Term count = code.add(
        {.op = Op::length, .type = Type::u32, .access = {.region = region, .stride = unit}});
    return convert(Type::u64, count) * code.constant(Type::u64, unit);
}

/// The regions that a variable pointer may lead into.
std::vector<std::uint32_t> candidates(const Flattener& self, const Pointer& at) {
    if (at.storage == spv::StorageClassPhysicalStorageBuffer) {
        return {self.decoded_region};
    }
    const Code& code = self.code.code;
    const auto kind =
        at.storage == spv::StorageClassWorkgroup ? Region::Kind::group : Region::Kind::buffer;
    std::vector<std::uint32_t> found;
    for (std::uint32_t region = 0; region < code.regions.size(); ++region) {
        if (code.regions[region].kind == kind) {
            found.push_back(region);
        }
    }
    return found;
}

/// Calls `leaf` for each run of numbers in a value, with their count.
void for_each_run(Flattener& self, const Pointer& at,
                  const std::function<void(const Pointer&, Number, std::uint32_t)>& leaf) {
    const spv::Op op = self.module.definition(at.type).op;
    const auto& layout = self.layouts.of(at.type);
    if (op == spv::OpTypePointer) {
        Pointer second = at;
        second.offset += 8;
        leaf(at, {Number::Kind::integer, 32}, 1);
        return leaf(second, {Number::Kind::integer, 64}, 1);
    }
    // Only memory that threads share gains from moving a vector whole.
    const bool own = at.region < Pointer::zeros &&
                     self.code.code.regions[at.region].kind >= Region::Kind::thread;
    if (layout.parts == 0 ||
        (op == spv::OpTypeVector && at.component_stride == 0 && !own && !at.is_volatile)) {
        return op == spv::OpTypeStruct ? void() : leaf(at, self.number_of(at.type), layout.scalars);
    }
    for (std::uint32_t i = 0; i < layout.parts; ++i) {
        for_each_run(self, self.step(at, i), leaf);
    }
}

/// The two types have the same shape, but maybe not the same layout.
void copy(Flattener& self, const Pointer& to, Term write, const Pointer& from, Term read) {
    const std::uint64_t parts = self.layouts.of(to.type).parts;
    const auto copy_part = [&](Term index) {
        copy(self, self.step(to, index), write, self.step(from, index), read);
    };
    if (!self.is_large(to.type)) {
        self.store(to, self.load(from, read), write);
    } else if (self.module.definition(to.type).op == spv::OpTypeArray) {
        self.code.repeat(parts, copy_part);
    } else {
        for (std::uint32_t i = 0; i < parts; ++i) {
            copy_part(self.code.uint(i));
        }
    }
}

/// The pointer of a load or store, whose memory operands start at `first`.
Pointer with_options(Flattener& self, const Instruction& each, std::size_t first) {
    const std::uint32_t shared = spv::MemoryAccessVolatileMask |
                                 spv::MemoryAccessMakePointerAvailableMask |
                                 spv::MemoryAccessMakePointerVisibleMask;
    Pointer at = self.pointer(each[0]);
    at.is_volatile |= each.operands.size() > first && (each[first] & shared) != 0 &&
                      at.storage != spv::StorageClassWorkgroup;
    at.is_rare = at.is_raw && (each[first] & spv::MemoryAccessNontemporalMask) != 0;
    const bool has_address =
        at.storage == spv::StorageClassPhysicalStorageBuffer && at.region != Pointer::any_region;
    at.alignment = at.is_raw || has_address ? each[first + 1] : at.alignment;
    return at;
}

/// The bytes that one step of a pointer covers.
std::uint64_t step_of(Flattener& self, Id pointer) {
    const auto declared =
        self.module.decoration(self.module.type_of(pointer), spv::DecorationArrayStride);
    return declared ? *declared : self.layouts.of(self.module.pointee_of(pointer)).size;
}

Pointer follow_chain(Flattener& self, const Instruction& each) {
    Pointer at = self.pointer(each[0]);
    std::size_t first = 1;
    if (each.op == spv::OpPtrAccessChain) {
        const std::uint64_t stride = step_of(self, each[0]);
        const Terms both = self.as_variable_pointer(at);
        const Term elements = convert(Type::u64, self.widened(each[first++], true)[0], true);
        at.region = Pointer::any_region;
        at.which = both[0];
        at.index = both[1] + elements * self.code.constant(Type::u64, stride);
        at.stride = 1;
        at.offset = 0;
        at.inner = self.code.uint(0);
    }
    for (const Id index : std::span(each.operands).subspan(first)) {
        at = self.step(
            at, self.widened(index, self.module.definition(self.module.type_of(index))[1])[0]);
    }
    return at;
}

/// The pointer is as aligned as the access through it says.
Pointer follow_raw_chain(Flattener& self, const Instruction& each) {
    Pointer at = self.pointer(each[0]);
    at.type = self.module.pointee_of(each.result);
    at.stride = self.module.integer(each[1]);
    at.index = self.scalar(each[2]);
    at.offset = self.module.integer(each[3]);
    at.is_raw = true;
    return at;
}

Term array_length(Flattener& self, const Pointer& array, Type type) {
    const std::uint64_t stride = self.layouts.of(array.type).stride;
    const auto length_in = [&](std::uint32_t region) {
        return self.code.add(
            {.op = Op::length,
             .type = type,
             .access = {.region = region, .offset = array.offset, .stride = stride}});
    };
    if (array.region != Pointer::any_region) {
        return length_in(array.region);
    }
    Term length = self.code.uint(0);
    for (const std::uint32_t region : candidates(self, array)) {
        length = select(equal(array.which, self.code.uint(region)), length_in(region), length);
    }
    return length;
}

Term compare_pointers(Flattener& self, const Instruction& each) {
    const Terms a = self.scalars(each[0]), b = self.scalars(each[1]);
    if (each.op == spv::OpPtrDiff) {
        const std::uint64_t stride = step_of(self, each[0]);
        const Term elements =
            apply(Op::divide_signed, a[1] - b[1],
                  self.code.constant(Type::u64, std::max<std::uint64_t>(stride, 1)));
        return convert(self.number_of(each.type).stored(), elements);
    }
    const Term same = equal(a[0], b[0]) & equal(a[1], b[1]);
    return each.op == spv::OpPtrEqual ? same : !same;
}

} // namespace

Term offset_of(const Pointer& at) {
    Builder& code = *at.index.builder;
    return convert(Type::u64, at.index) * code.constant(Type::u64, at.stride) +
           convert(Type::u64, at.inner) + code.constant(Type::u64, at.offset);
}

Pointer Flattener::pointer(Id id) {
    const Item found = item(id);
    if (const auto* both = std::get_if<Terms>(&found)) {
        return {.region = Pointer::any_region,
                .type = module.pointee_of(id),
                .stride = 1,
                .index = both->at(1),
                .inner = code.uint(0),
                .which = both->at(0),
                .storage = module.storage_of(id)};
    }
    return std::get<Pointer>(found);
}

Terms Flattener::as_variable_pointer(const Pointer& from) {
    return {from.region == Pointer::any_region ? from.which : code.uint(from.region),
            offset_of(from)};
}

Pointer Flattener::step(Pointer from, Term index) {
    const Instruction& type = module.definition(from.type);
    const auto& layout = layouts.of(from.type);
    const auto known = index.constant();
    if (type.op == spv::OpTypeStruct) {
        const auto member = std::uint32_t(index.node().bits);
        from.offset += layout.offsets.at(member);
        from.matrices = layouts.matrices_of(from.type, member);
        from.is_volatile |= module.decoration(from.type, spv::DecorationCoherent, member) ||
                            module.decoration(from.type, spv::DecorationVolatile, member);
        from.type = type[member];
        return from;
    }
    std::uint64_t stride = layout.stride;
    if (type.op == spv::OpTypeMatrix && from.matrices.stride != 0) {
        stride = from.matrices.row_major ? layouts.of(type[0]).stride : from.matrices.stride;
        from.component_stride = from.matrices.row_major ? from.matrices.stride : 0;
    } else if (type.op == spv::OpTypeVector && from.component_stride != 0) {
        stride = from.component_stride;
    }
    from.type = type[0];
    if (from.region == Pointer::zeros) {
        return from;
    }
    if (known) {
        from.offset += *known * stride;
        return from;
    }
    from.alignment = std::gcd(from.alignment, stride);
    if (from.region == Pointer::any_region) {
        from.index = from.index + convert(Type::u64, index) * code.constant(Type::u64, stride);
    } else if (from.stride == 0) {
        from.index = convert(Type::u32, index);
        from.stride = stride;
    } else {
        from.inner = from.inner + convert(Type::u32, index) * code.uint(stride);
    }
    return from;
}

Terms Flattener::access(Op op, const Pointer& at, Term guard, Number number, std::uint32_t count,
                        const Terms& operands, Op combiner) {
    const bool stores = op == Op::store || op == Op::atomic_store;
    const Type type = stores ? Type::none : number.stored();
    const std::uint64_t bytes = number.bits / 8;
    Terms results(count, code.constant(number.stored(), 0));
    if (at.region == Pointer::any_region) {
        // Each region that it may lead into gets a try.
        for (const std::uint32_t region : candidates(*this, at)) {
            const Term offset = offset_of(at), size = size_of(code, region, bytes);
            Term here = less(offset, size) & !less(size, offset + double(bytes * count));
            here = here & (at.storage == spv::StorageClassPhysicalStorageBuffer
                               ? is_zero(offset & double(bytes - 1))
                               : equal(at.which, code.uint(region)));
            const Pointer there{region, at.type, 0, 1, offset, code.uint(0), bytes};
            const Terms found = access(op, there, guard & here, number, count, operands, combiner);
            for (std::uint32_t i = 0; !stores && i < count; ++i) {
                results[i] = select(here, found[i], results[i]);
            }
        }
        return results;
    }
    // A table takes the one store that would have filled its variable.
    if (at.region == Pointer::zeros ||
        (op == Op::store && !code.code.regions[at.region].writable)) {
        return results;
    }
    const std::uint64_t whole = std::has_single_bit(count) ? bytes * count : bytes;
    Node node{
        .op = op,
        .type = type,
        .in = {guard.value, at.index.value, at.inner.value},
        .combiner = combiner,
        .access = {at.region, std::uint8_t(bytes),
                   std::uint8_t(std::gcd(std::gcd(at.alignment, at.is_raw ? 0 : at.offset), whole)),
                   at.is_volatile && code.code.regions[at.region].writable, at.offset, at.stride, 0,
                   at.is_rare},
        .count = count};
    std::ranges::copy(values_of(operands), std::back_inserter(node.in));
    if (stores) {
        code.add(std::move(node));
        return results;
    }
    return code.add_several(std::move(node));
}

Terms Flattener::load(const Pointer& from, Term guard) {
    if (from.storage == spv::StorageClassUniformConstant) {
        const bool combined = module.definition(from.type).op == spv::OpTypeSampledImage;
        return combined ? Terms{code.uint(from.region), from.which} : Terms{code.uint(from.region)};
    }
    Terms values;
    for_each_run(*this, from, [&](const Pointer& at, Number number, std::uint32_t count) {
        std::ranges::copy(access(Op::load, at, guard, number, count), std::back_inserter(values));
    });
    return values;
}

void Flattener::store(const Pointer& to, const Item& value, Term guard) {
    if (const auto* spilled = std::get_if<Spilled>(&value)) {
        if (to.region != spilled->place.region || to.offset != spilled->place.offset) {
            copy(*this, to, guard, spilled->place, code.boolean(true));
        }
        return;
    }
    const auto* pointer = std::get_if<Pointer>(&value);
    const Terms values = pointer ? as_variable_pointer(*pointer) : std::get<Terms>(value);
    std::size_t next = 0;
    for_each_run(*this, to, [&](const Pointer& at, Number number, std::uint32_t count) {
        Terms run;
        while (run.size() < count) {
            run.push_back(values.at(next++));
        }
        access(Op::store, at, guard, number, count, run);
    });
}

bool flatten_memory(Flattener& self, const Instruction& each) {
    switch (each.op) {
    case spv::OpVariable: self.declare_local(each); break;
    case spv::OpAccessChain:
    case spv::OpInBoundsAccessChain:
    case spv::OpPtrAccessChain: self.define(each, follow_chain(self, each)); break;
    case spv::OpConvertUToPtr:
        self.define(each, Pointer{.region = self.code.region(Region::Kind::anywhere, true),
                                  .type = self.module.pointee_of(each.result),
                                  .stride = 1,
                                  .index = self.scalar(each[0]),
                                  .inner = self.code.uint(0),
                                  .storage = spv::StorageClassPhysicalStorageBuffer});
        break;
    case spv::OpRawAccessChainNV: self.define(each, follow_raw_chain(self, each)); break;
    case spv::OpLoad: {
        const Pointer from = with_options(self, each, 1);
        const Term guard = self.guard_of(each);
        if (!self.is_large(each.type)) {
            self.define(each, self.load(from, guard));
        } else if (from.region < Pointer::zeros && !self.code.code.regions[from.region].writable &&
                   guard.constant() == 1) {
            self.define(each, Spilled{from});
        } else {
            const Pointer own = self.temporary(each.result, each.type);
            copy(self, own, self.code.boolean(true), from, guard);
            self.define(each, Spilled{own});
        }
        break;
    }
    case spv::OpStore:
        self.store(with_options(self, each, 2), self.item(each[1]), self.guard_of(each));
        break;
    case spv::OpCopyMemory:
        copy(self, self.pointer(each[0]), self.guard_of(each), self.pointer(each[1]),
             self.code.boolean(true));
        break;
    case spv::OpArrayLength:
        self.define(each, Terms{array_length(self, self.step(self.pointer(each[0]), each[1]),
                                             self.number_of(each.type).stored())});
        break;
    case spv::OpPtrEqual:
    case spv::OpPtrNotEqual:
    case spv::OpPtrDiff: self.finish(each, {compare_pointers(self, each)}); break;
    default: return false;
    }
    return true;
}

} // namespace kernlet::compiler::flat
