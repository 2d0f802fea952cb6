#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/layout.hpp"
#include "compiler/spirv/matrix_type.hpp"
#include "compiler/spirv/passes/passes.hpp"
#include "compiler/spirv/passes/reports.hpp"
#include "compiler/type_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;
using execution::FaultKind;
using Table = execution::AddressTable;

constexpr auto physical = spv::StorageClassPhysicalStorageBuffer;

/// What a value that was a pointer points at.
struct Pointee {
    Id type = 0;
    /// The bytes in a step of the pointer; 0 for the size of `type`.
    std::uint64_t stride = 0;
    /// The address that it was indexed from, or 0. Accesses share the look-up of that one.
    Id root = 0;
    Layouts::Matrices matrices{};
    /// Between the components of a column of a row-major matrix; else 0.
    std::uint64_t component_stride = 0;
    bool is_coherent = false, is_volatile = false;
};

using Pointees = std::unordered_map<Id, Pointee>;

/// Puts `wide` in place of each type of buffer address, and gives the values that had one.
Pointees replace_pointer_types(Module& module, Id wide) {
    std::unordered_map<Id, Id> renamed;
    Pointees by_type, by_value;
    for (const Instruction& each : module.globals) {
        if (each.op == spv::OpTypePointer && each[0] == physical) {
            renamed[each.result] = wide;
            by_type[each.result] = {
                each[1], module.decoration(each.result, spv::DecorationArrayStride).value_or(0)};
        }
    }
    const auto rename = [&](Instruction& each) {
        for (Operand& operand : each.operands) {
            operand =
                operand.is_id && renamed.contains(operand) ? Operand(renamed[operand]) : operand;
        }
        if (by_type.contains(each.type)) {
            Pointee& pointee = by_value[each.result] = by_type[each.type];
            pointee.type = renamed.contains(pointee.type) ? wide : pointee.type;
            module.set_type(each.result, each.type = wide);
        }
        // These say whether a pointer is the only one to its memory.
        if (module.decoration(each.result, spv::DecorationAliasedPointer) ||
            module.decoration(each.result, spv::DecorationRestrictPointer) ||
            by_value.contains(each.result)) {
            module.remove_decorations(each.result);
        }
    };
    std::stable_partition(module.globals.begin(), module.globals.end(),
                          [&](const Instruction& each) { return each.result == wide; });
    std::map<Words, Id> signatures;
    for (Instruction& each : module.globals) {
        rename(each);
        if (each.op == spv::OpTypeFunction) {
            const auto [first, is_new] =
                signatures.try_emplace({each.operands.begin(), each.operands.end()}, each.result);
            is_new ? void() : void(renamed[each.result] = first->second);
        }
    }
    std::erase_if(module.globals, [&](const Instruction& each) {
        return each.op == spv::OpTypeForwardPointer || renamed.contains(each.result);
    });
    module.index_globals();
    for (auto& [id, function] : module.functions) {
        rename(function.head);
        by_value.erase(id);
        std::ranges::for_each(function.parameters, rename);
        std::ranges::for_each(function.code, rename);
    }
    return by_value;
}

/// Whether threads may wait for each other's writes to buffers.
bool orders_buffers(const Module& module) {
    return std::ranges::any_of(module.functions, [&](const auto& function) {
        return std::ranges::any_of(function.second.code, [&](const Instruction& each) {
            return (each.op == spv::OpControlBarrier || each.op == spv::OpMemoryBarrier) &&
                   (module.integer(each.operands.back()) & spv::MemorySemanticsUniformMemoryMask) !=
                       0;
        });
    });
}

class Lowerer {
  public:
    Lowerer(Module& module, Program& program, const Checks& checks)
        : module_(module), program_(program), checks_(checks),
          wide_(module.type(spv::OpTypeInt, {literal(64), literal(0)})),
          pointees_(replace_pointer_types(module, wide_)), is_coherent_(orders_buffers(module)) {}

    void visit(Builder& code, Instruction& each) {
        const auto is_address = [&](std::size_t i) {
            return i < each.operands.size() && each.operands[i].is_id &&
                   pointees_.contains(each[i]);
        };
        const bool steps =
            each.op == spv::OpPtrAccessChain || each.op == spv::OpInBoundsPtrAccessChain;
        if (each.op == spv::OpConvertUToPtr || each.op == spv::OpConvertPtrToU ||
            (each.op == spv::OpBitcast && each.type == module_.type_of(each[0]))) {
            convert(code, each);
        } else if ((steps || is_access_chain(each.op)) && is_address(0)) {
            follow(code, each, steps);
        } else if ((each.op == spv::OpLoad || each.op == spv::OpStore || is_atomic(each.op)) &&
                   is_address(0)) {
            access(code, each, pointees_[each[0]]);
        } else if (each.op == spv::OpCopyMemory && (is_address(0) || is_address(1))) {
            const Id type = is_address(1) ? pointees_[each[1]].type : module_.pointee_of(each[1]);
            Instruction load{spv::OpLoad, type, module_.new_id(type), {each[1]}, each.line};
            Instruction store{spv::OpStore, 0, 0, {each[0], load.result}, each.line};
            visit(code, load);
            visit(code, store);
        } else {
            const bool dereferences = each.op == spv::OpExtInst
                                          ? module_.set_of(each) == "GLSL.std.450" && is_address(3)
                                          : is_matrix_transfer(each.op) && is_address(0);
            if (dereferences) {
                throw module_.error(fmt::format("{} cannot go through a buffer address. Bind that "
                                                "buffer, or copy the values to a variable.",
                                                each.op == spv::OpExtInst
                                                    ? "modf and frexp"
                                                    : "a cooperative matrix or a tile"));
            }
            code.keep(std::move(each));
        }
    }

  private:
    Id number(std::uint64_t value) { return module_.constant(wide_, value); }
    Id sum(Builder& code, Id a, Id b) { return code.value(spv::OpIAdd, wide_, {a, b}); }
    Id tag_of(Builder& code, Id address) {
        return code.uint(spv::OpUConvert,
                         {code.value(spv::OpShiftRightLogical, wide_,
                                     {address, module_.constant(Table::offset_bits)})});
    }

    void convert(Builder& code, Instruction& each) {
        const Id from = module_.type_of(each[0]);
        if (from == each.type) {
            each.op = spv::OpCopyObject;
        } else if (module_.definition(from)[0] == module_.definition(each.type)[0]) {
            each.op = spv::OpBitcast;
        } else {
            each.op = module_.definition(each.type)[1] != 0 ? spv::OpSConvert : spv::OpUConvert;
        }
        code.keep(std::move(each));
    }

    /// Moves `at` into one part of what it points at, and gives the bytes from one part to the
    /// next.
    std::uint64_t enter(Pointee& at) {
        const Instruction& type = module_.definition(at.type);
        std::uint64_t stride = layouts_.of(at.type).stride;
        if (type.op == spv::OpTypeMatrix && at.matrices.stride != 0) {
            stride = at.matrices.row_major ? layouts_.of(type[0]).stride : at.matrices.stride;
            at.component_stride = at.matrices.row_major ? at.matrices.stride : 0;
            at.matrices = {};
        } else if (at.component_stride != 0) {
            stride = std::exchange(at.component_stride, 0);
        }
        at.type = type[0];
        return stride;
    }

    void follow(Builder& code, const Instruction& chain, bool steps) {
        Pointee at = pointees_[chain[0]];
        Id address = chain[0];
        std::uint64_t offset = 0;
        at.root = at.root != 0 ? at.root : address;
        const auto advance = [&](Id index, std::uint64_t stride, bool is_signed) {
            const Instruction& type = module_.definition(module_.type_of(index));
            const std::uint32_t width = type[0];
            is_signed |= type[1] != 0;
            if (const auto known = module_.constant_bits(index)) {
                offset += stride * (is_signed ? std::int64_t(*known << (64 - width)) >> (64 - width)
                                              : *known);
                return;
            }
            index = width == 64
                        ? code.as(wide_, index)
                        : code.value(is_signed ? spv::OpSConvert : spv::OpUConvert, wide_, {index});
            address = sum(code, address, code.value(spv::OpIMul, wide_, {index, number(stride)}));
        };
        if (steps) {
            advance(chain[1], at.stride != 0 ? at.stride : layouts_.of(at.type).size, true);
        }
        for (const Id index : std::span(chain.operands).subspan(steps ? 2 : 1)) {
            if (module_.definition(at.type).op != spv::OpTypeStruct) {
                advance(index, enter(at), false);
                continue;
            }
            const std::uint32_t member = module_.integer(index);
            offset += layouts_.of(at.type).offsets.at(member);
            at.matrices = layouts_.matrices_of(at.type, member);
            at.is_coherent |=
                module_.decoration(at.type, spv::DecorationCoherent, member).has_value();
            at.is_volatile |=
                module_.decoration(at.type, spv::DecorationVolatile, member).has_value();
            at.type = module_.part_of(at.type, member);
        }
        at.stride = pointees_[chain.result].stride;
        pointees_[chain.result] = at;
        code.keep({spv::OpIAdd, wide_, chain.result, {address, number(offset)}, chain.line});
    }

    /// Of the widest scalar in it.
    std::uint64_t least_alignment(Id type) {
        const Instruction& declared = module_.definition(type);
        if (declared.op == spv::OpTypeInt || declared.op == spv::OpTypeFloat) {
            return declared[0] / 8;
        }
        std::uint64_t most = 1;
        const std::size_t parts = declared.op == spv::OpTypeStruct ? declared.operands.size() : 1;
        for (std::size_t i = 0; i < parts; ++i) {
            most = std::max(most, least_alignment(declared[i]));
        }
        return most;
    }

    /// A struct of one member, which says how that lies in memory and who else touches it.
    Id holder_for(const Pointee& at) {
        const bool decorates = module_.memory_model[1] != spv::MemoryModelVulkan;
        const bool is_coherent = decorates && (at.is_coherent || is_coherent_);
        Id& holder = holders_[{at.type, at.matrices, is_coherent, at.is_volatile}];
        if (holder == 0) {
            holder = module_.declare(spv::OpTypeStruct, 0, {at.type});
            const auto mark = [&](bool holds, spv::Decoration kind, Operands operands = {}) {
                holds ? module_.decorate(holder, kind, std::move(operands), 0) : void();
            };
            const auto [stride, row_major] = at.matrices;
            module_.decorate(holder, spv::DecorationBlock);
            module_.set_name(holder, pointer_name, 0);
            mark(true, spv::DecorationOffset, {literal(0)});
            mark(stride != 0, spv::DecorationMatrixStride, {literal(stride)});
            mark(stride != 0, row_major ? spv::DecorationRowMajor : spv::DecorationColMajor);
            mark(is_coherent, spv::DecorationCoherent);
            mark(at.is_volatile, spv::DecorationVolatile);
        }
        return holder;
    }

    /// The two halves of the table's entry for the buffer that an address lies in or near.
    std::pair<Id, Id> look_up(Builder& code, Id address) {
        const Id pair = module_.vector_type(wide_, 2);
        if (table_ == 0) {
            program_.address_table = program_.bindings.size();
            table_ = add_hidden_buffer(module_, program_, "kernlet_addresses", pair,
                                       Table::capacity, false);
        }
        const Id tag = tag_of(code, sum(code, address, number(1ULL << (Table::offset_bits - 1))));
        const Id slot = code.uint(spv::OpBitwiseAnd, {tag, module_.constant(Table::capacity - 1)});
        const Id entry = code.load(code.value(
            spv::OpAccessChain, module_.pointer_type(spv::StorageClassStorageBuffer, pair),
            {table_, module_.constant(0), slot}));
        return {code.value(spv::OpCompositeExtract, wide_, {entry, literal(0)}),
                code.value(spv::OpCompositeExtract, wide_, {entry, literal(1)})};
    }

    /// The components of a column of a row-major matrix do not lie side by side.
    void access_column(Builder& code, const Instruction& each, Pointee at) {
        const std::uint64_t count = layouts_.of(at.type).parts, stride = enter(at);
        Operands loaded;
        for (std::uint32_t i = 0; i < count; ++i) {
            Instruction one{each.op, 0, 0, {sum(code, each[0], number(i * stride))}, each.line};
            if (each.op == spv::OpLoad) {
                loaded.emplace_back(one.result = module_.new_id(one.type = at.type));
            } else {
                one.operands.emplace_back(
                    code.value(spv::OpCompositeExtract, at.type, {each[1], literal(i)}));
            }
            access(code, one, at);
        }
        if (each.op == spv::OpLoad) {
            code.keep({spv::OpCompositeConstruct, each.type, each.result, loaded, each.line});
        }
    }

    /// Gives a load or a store the alignment that it needs: what it claims, but no more than helps.
    std::uint64_t set_alignment(Instruction& each, Id type) {
        const std::uint64_t least = least_alignment(type);
        if (is_atomic(each.op)) {
            return least;
        }
        const std::size_t mask = each.op == spv::OpLoad ? 1 : 2;
        each.operands.resize(std::max(each.operands.size(), mask + 1), literal(0));
        if ((each[mask] & spv::MemoryAccessAlignedMask) == 0) {
            each.operands[mask].word |= spv::MemoryAccessAlignedMask;
            each.operands.insert(each.operands.begin() + mask + 1, literal(1));
        }
        return each.operands[mask + 1].word = std::max(
                   least, std::min<std::uint64_t>(each[mask + 1], layouts_.of(type).alignment));
    }

    void access(Builder& code, Instruction& each, Pointee at) {
        if (at.component_stride != 0) {
            return access_column(code, each, at);
        }
        const Id address = each[0], holder = holder_for(at);
        const auto [end, distance] = look_up(code, at.root != 0 ? at.root : address);
        const Id last = sum(code, address, number(layouts_.of(holder).size));
        const Id is_inside =
            code.both(code.test(spv::OpIEqual, {tag_of(code, address), tag_of(code, end)}),
                      code.test(spv::OpULessThanEqual, {last, end}));
        if (checks_.bounds) {
            add_check(code, FaultKind::address,
                      code.both(each.guard, code.test(spv::OpLogicalNot, {is_inside})),
                      pointer_name, address, number(0));
        }
        each.guard = code.both(each.guard, is_inside);
        const Id own = sum(code, address, distance);
        if (const std::uint64_t alignment = set_alignment(each, at.type); alignment > 1) {
            const Id zero = module_.constant(0);
            const Id rest = code.uint(spv::OpBitwiseAnd, {code.uint(spv::OpUConvert, {own}),
                                                          module_.constant(alignment - 1)});
            add_check(code, FaultKind::alignment,
                      code.both(each.guard, code.test(spv::OpINotEqual, {rest, zero})),
                      pointer_name, zero, module_.constant(alignment));
            each.guard = code.both(each.guard, code.test(spv::OpIEqual, {rest, zero}));
        }
        const Id whole =
            code.value(spv::OpConvertUToPtr, module_.pointer_type(physical, holder), {own});
        each.operands[0] = code.value(spv::OpAccessChain, module_.pointer_type(physical, at.type),
                                      {whole, module_.constant(0)});
        if (each.op != spv::OpAtomicCompareExchange) {
            return code.keep(std::move(each));
        }
        // One that is left out must seem to succeed, or a loop around it would never end.
        const Id result = std::exchange(each.result, module_.new_id(each.type));
        code.keep(each);
        code.keep(
            {spv::OpSelect, each.type, result, {each.guard, each.result, each[5]}, each.line});
    }

    Module& module_;
    Program& program_;
    const Checks& checks_;
    const Id wide_;
    Pointees pointees_;
    const bool is_coherent_;
    Layouts layouts_{module_};
    Id table_ = 0;
    std::map<std::tuple<Id, Layouts::Matrices, bool, bool>, Id> holders_;
};

/// A pointer may lead into a buffer that is also bound.
void allow_overlaps(Module& module, Program& program) {
    for (Binding& binding : std::span(program.bindings).first(*program.address_table)) {
        binding.overlaps |= binding.kind == BindingKind::storage &&
                            (binding.writable || is_runtime_sized(*binding.type));
    }
    for (const Instruction& each : module.globals) {
        if (each.op == spv::OpVariable && each[0] == spv::StorageClassStorageBuffer &&
            !module.decoration(each.result, spv::DecorationNonWritable) &&
            !module.decoration(each.result, spv::DecorationRestrict)) {
            module.decorate(each.result, spv::DecorationAliased);
        }
    }
}

} // namespace

void lower_addresses(Module& module, Program& program, const Checks& checks) {
    // A tile's decode function gets its pointer from the load, and not from the user.
    if (!module.capabilities.contains(spv::CapabilityPhysicalStorageBufferAddresses) ||
        module.capabilities.contains(spv::CapabilityCooperativeMatrixBlockLoadsNV)) {
        return;
    }
    module.require(spv::CapabilityInt64);
    Lowerer lowerer(module, program, checks);
    rewrite(module, [&](Builder& code, Instruction& each) { lowerer.visit(code, each); });
    if (program.address_table) {
        allow_overlaps(module, program);
    }
}

} // namespace kernlet::compiler::passes
