#pragma once

#include "compiler/flat/term.hpp"

namespace kernlet::compiler::flat {

/// The part of a region that a tile is loaded from or stored to: a rectangle of a matrix that has a
/// stride for its rows and one for its columns. All of it is the same in every thread.
struct Window {
    /// Among the operands of its node.
    static constexpr std::size_t first_byte = 1, row_stride = 5, column_stride = 8,
                                 operand_count = 11;

    struct Axis {
        /// In elements.
        Term stride;
        /// Where the tile starts, which may be negative, and the matrix's size, below 2^31.
        Term offset, size;
        /// Whether `offset` changes with the rounds of a loop, in which little else does.
        bool moves = false;
    };

    Window() = default;
    /// Of a `tile_load` or a `tile_store`, which has these operands.
    Window(const Node& node, const Terms& x)
        : region(node.access.region), is_volatile(node.access.is_volatile),
          start(convert(Type::u64, x[1]) + x[1].builder->constant(Type::u64, node.access.offset)),
          end(x[3]), fill(x[4]), rows{x[5], x[6], x[7]}, columns{x[8], x[9], x[10]} {}

    /// Without `which`, the results and a store's share.
    Node node(Op op, Number number) const {
        Builder& code = *start.builder;
        return {
            .op = op,
            .in = values_of({code.boolean(true), start, code.uint(0), end, fill, rows.stride,
                             rows.offset, rows.size, columns.stride, columns.offset, columns.size}),
            .access = {.region = region,
                       .bytes = std::uint8_t(number.bytes()),
                       .is_volatile = is_volatile,
                       .stride = 1}};
    }

    std::uint32_t region = 0;
    bool is_volatile = false;
    /// In bytes, and multiples of an element's: the matrix's first element, and the region's end.
    /// An element past that is zero, and is not written.
    Term start, end;
    /// What an element outside the matrix is.
    Term fill;
    Axis rows, columns;
    /// As Axis::moves, for `start`.
    bool moves = false;
};

} // namespace kernlet::compiler::flat
