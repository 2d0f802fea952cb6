#pragma once

#include "compiler/spirv/module.hpp"

#include <bit>

namespace kernlet::compiler::spirv {

inline bool is_tensor_transfer(spv::Op op) {
    return op == spv::OpCooperativeMatrixLoadTensorNV ||
           op == spv::OpCooperativeMatrixStoreTensorNV;
}

/// A load or a store of a tile through a tensor layout. Its first operands are the pointer, the
/// tile and the layout.
struct TensorTransfer {
    explicit TensorTransfer(const Instruction& each)
        : stores(each.op == spv::OpCooperativeMatrixStoreTensorNV), memory_access(each[3]) {
        const std::uint32_t with_operand = spv::MemoryAccessAlignedMask |
                                           spv::MemoryAccessMakePointerAvailableMask |
                                           spv::MemoryAccessMakePointerVisibleMask;
        std::size_t next = own_position = 4 + std::popcount(memory_access & with_operand);
        const std::uint32_t given = each[next++];
        view_position = given & spv::TensorAddressingOperandsTensorViewMask ? next++ : 0;
        decode = given & spv::TensorAddressingOperandsDecodeFuncMask ? each[next++] : 0;
        check = next < each.operands.size() ? each[next] : 0;
    }

    bool stores;
    std::uint32_t memory_access;
    /// Among the operands: that of the mask which follows those for memory, and the view's or 0.
    std::size_t own_position = 0, view_position = 0;
    Id decode = 0;
    /// A function that `check_tensor_elements` has appended, or 0.
    Id check = 0;
};

/// The numbers of a tensor layout, which may be ids or values.
template <class Number> struct TensorFields {
    explicit TensorFields(std::vector<Number> fields)
        : all(std::move(fields)), axes(all.size() / 5) {}

    // In the order in which they are set, since setting one may change the later ones.
    Number& block(std::size_t axis) { return all[axis]; }
    Number& size(std::size_t axis) { return all[axes + axis]; }
    Number& stride(std::size_t axis) { return all[2 * axes + axis]; }
    Number& offset(std::size_t axis) { return all[3 * axes + 2 * axis]; }
    Number& span(std::size_t axis) { return all[3 * axes + 2 * axis + 1]; }
    Number& clamp_value() { return all.back(); }

    std::vector<Number> all;
    std::size_t axes;
};

/// The function that an instruction calls for the elements of a tile, or 0.
inline Id element_function(const Instruction& each) {
    return is_tensor_transfer(each.op)                         ? TensorTransfer(each).decode
           : each.op == spv::OpCooperativeMatrixPerElementOpNV ? each[1]
           : each.op == spv::OpCooperativeMatrixReduceNV       ? each[2]
                                                               : 0;
}

} // namespace kernlet::compiler::spirv
