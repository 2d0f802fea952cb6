#pragma once

#include <kernlet/device.hpp>

#include <cstddef>

namespace kernlet::ops {

struct Axis {
    std::size_t length = 1;
    /// In elements.
    std::size_t stride = 0;

    /// The elements from the first position to the last.
    std::size_t reach() const { return length > 0 ? (length - 1) * stride : 0; }
};

/// Matrices inside a buffer, which may be transposed, or a block of larger ones.
struct Stack {
    using AxisOf = Axis Stack::*;

    /// All of a buffer that has at least two axes.
    explicit Stack(const Buffer& buffer);

    Buffer memory;
    /// The element of `memory` at which they start.
    std::size_t first = 0;
    Axis matrices, rows, columns;

    std::size_t count() const { return matrices.length * rows.length * columns.length; }
    /// The elements from the first to the last, gaps included.
    std::size_t span() const;
    /// Those elements as bytes, which bind to an array of any type.
    Buffer bytes() const;
    /// Whether they can be read `size` at a time along that axis.
    bool in_packs(AxisOf axis, std::size_t size) const;

    Stack transposed() const;
    Stack part(AxisOf axis, std::size_t begin, std::size_t end) const;
};

/// c = a @ b, for as many matrices of each. `c` has their dtype, or that of the sums.
struct Product {
    Stack a, b, c;

    Device device() const { return c.memory.device(); }
    Scalar scalar() const { return a.memory.dtype().scalar(); }
    Scalar sum_scalar() const { return scalar() == Scalar::float64 ? scalar() : Scalar::float32; }
    std::size_t matrices() const { return c.matrices.length; }
    std::size_t m() const { return c.rows.length; }
    std::size_t n() const { return c.columns.length; }
    std::size_t k() const { return a.columns.length; }
    bool a_along_k() const { return a.columns.stride == 1; }
    bool b_along_k() const { return b.rows.stride == 1; }

    /// The same work, seen as the transpose of c.
    Product transposed() const { return {b.transposed(), a.transposed(), c.transposed()}; }
};

/// Queues a product whose result is not empty, in as many launches as the device's limits need.
void multiply(const Product& product);

} // namespace kernlet::ops
