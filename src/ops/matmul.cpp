#include "core/text.hpp"
#include "ops/common.hpp"
#include "ops/matmul_plan.hpp"

#include <kernlet/error.hpp>
#include <kernlet/ops.hpp>

#include <span>

namespace kernlet::ops {
namespace {

/// The length of an axis, counted from the last. As in broadcasting, a missing one has length 1.
std::size_t from_last(const Shape& shape, std::size_t axis) {
    return axis < shape.rank() ? shape[shape.rank() - 1 - axis] : 1;
}

/// How many matrices a stack holds.
std::size_t matrices_in(const Buffer& stack) {
    std::size_t count = 1;
    for (std::size_t axis = 2; axis < stack.shape().rank(); ++axis) {
        count *= from_last(stack.shape(), axis);
    }
    return count;
}

/// `a` and `b` each hold one matrix, or as many as `c`.
void launch(const Buffer& a, const Buffer& b, const Buffer& c) {
    const std::size_t m = from_last(c.shape(), 1);
    const std::size_t n = from_last(c.shape(), 0);
    const std::size_t k = from_last(a.shape(), 0);
    const MatmulPlan plan = plan_matmul(c.device(), matrices_in(c), m, k, n);
    const Buffer flat_b = b.reshape(b.shape().count());
    for (std::size_t start = 0; start == 0 || start < k; start += plan.run) {
        const std::size_t count = std::min(plan.run, k - start);
        plan.kernel(plan.grid, a, flat_b.slice(start * n, flat_b.size() - (k - start - count) * n),
                    c,
                    fields({{"m", m},
                            {"n", n},
                            {"k_start", start},
                            {"k_count", count},
                            {"a_row", k},
                            {"a_matrix", matrices_in(a) > 1 ? m * k : 0},
                            {"b_matrix", matrices_in(b) > 1 ? k * n : 0}}));
    }
}

/// What an operand gives to the stack `c[index]`.
Buffer part_of(const Buffer& operand, const Buffer& c, std::size_t index) {
    if (operand.shape().rank() < c.shape().rank()) {
        return operand;
    }
    Shape rest;
    for (const std::size_t length : std::span(operand.shape()).subspan(1)) {
        rest.append(static_cast<std::int64_t>(length));
    }
    const std::size_t row = operand.size() == 1 ? 0 : index;
    return operand.slice(row, row + 1).reshape(rest);
}

/// Cuts a product of float32 stacks into parts that one launch can bind and index.
void multiply(const Buffer& a, const Buffer& b, const Buffer& c) {
    const std::size_t window = window_size(c.device());
    const auto fits = [&](const Buffer& operand) { return operand.shape().count() <= window; };
    const auto in_step = [&](const Buffer& operand) {
        return fits(operand) &&
               (matrices_in(operand) == 1 || matrices_in(operand) == matrices_in(c));
    };
    if (c.shape().rank() > 2 && !(in_step(a) && in_step(b) && fits(c))) {
        for (std::size_t index = 0; index < c.size(); ++index) {
            multiply(part_of(a, c, index), part_of(b, c, index), part_of(c, c, index));
        }
    } else if ((fits(a) && fits(c)) || c.size() == 1) {
        launch(a, b, c);
    } else {
        const std::size_t half = c.size() / 2;
        multiply(a.slice(0, half), b, c.slice(0, half));
        multiply(a.slice(half, c.size()), b, c.slice(half, c.size()));
    }
}

Buffer converted(const Buffer& x, Scalar to) {
    if (x.dtype() == to) {
        return x;
    }
    const bool widen = to == Scalar::float32;
    const Kernel& kernel =
        builtin(x.device(), "convert.wgsl", "convert",
                {{"FROM", widen ? "f16" : "f32"}, {"TO", widen ? "f32" : "f16"}});
    const Buffer flat = x.reshape(x.shape().count());
    const Buffer result = x.device().empty(flat.shape(), to);
    for_each_window(flat, {256, 1}, [&](const Window& window) {
        kernel(window.grid, window.of(flat), window.of(result));
    });
    return result.reshape(x.shape());
}

template <class... Parts> [[noreturn]] void refuse(const Parts&... parts) {
    throw ArgumentError(concat("matmul: ", parts...));
}

void check_operands(const Buffer& a, const Buffer& b) {
    if (a.device() != b.device()) {
        refuse("'a' is on ", a.device().id(), " and 'b' on ", b.device().id(),
               ".\nCreate both on one device.");
    }
    if (a.dtype() != b.dtype() || (a.dtype() != Scalar::float32 && a.dtype() != Scalar::float16)) {
        refuse("'a' holds ", a.dtype().str(), " and 'b' ", b.dtype().str(),
               ".\nCreate both as float32, or both as float16.");
    }
    if (a.dtype() == Scalar::float16 && !a.device().features().contains("f16")) {
        refuse(a.device().id(), " lacks the feature f16.\nCreate both buffers as float32.");
    }
    if (a.shape().rank() == 0 || b.shape().rank() == 0) {
        refuse("the shapes are ", a.shape().str(), " and ", b.shape().str(),
               ".\nEach needs at least one axis.");
    }
}

/// The axes before the matrices, broadcast against each other.
Shape stack_shape(const Shape& a, const Shape& b) {
    Shape result;
    for (std::size_t axis = std::max(a.rank(), b.rank()); axis-- > 2;) {
        const std::size_t left = from_last(a, axis);
        const std::size_t right = from_last(b, axis);
        if (left != right && left != 1 && right != 1) {
            refuse("stacks of shapes ", a.str(), " and ", b.str(), " do not broadcast.\n",
                   "Make each axis before the last two equal, or 1.");
        }
        result.append(static_cast<std::int64_t>(left == 1 ? right : left));
    }
    return result;
}

} // namespace

Buffer matmul(const Buffer& a, const Buffer& b) {
    check_operands(a, b);
    // A vector is a row on the left and a column on the right. The result loses that axis again.
    const Buffer left = a.shape().rank() == 1 ? a.reshape({1, a.size()}) : a;
    const Buffer right = b.shape().rank() == 1 ? b.reshape({b.size(), 1}) : b;
    if (from_last(left.shape(), 0) != from_last(right.shape(), 1)) {
        refuse("shapes ", a.shape().str(), " and ", b.shape().str(), " do not fit: 'a' has ",
               from_last(left.shape(), 0), " columns and 'b' ", from_last(right.shape(), 1),
               " rows.\nMake those equal.");
    }

    Shape full = stack_shape(a.shape(), b.shape());
    Shape squeezed = full;
    for (const auto& [operand, length] :
         {std::pair(&a, from_last(left.shape(), 1)), std::pair(&b, from_last(right.shape(), 0))}) {
        full.append(static_cast<std::int64_t>(length));
        if (operand->shape().rank() > 1) {
            squeezed.append(static_cast<std::int64_t>(length));
        }
    }
    if (full.count() == 0) {
        return a.device().empty(squeezed, a.dtype());
    }
    const Buffer c = a.device().empty(full, Scalar::float32);
    multiply(converted(left, Scalar::float32), converted(right, Scalar::float32), c);
    return converted(c, a.dtype().scalar()).reshape(squeezed);
}

} // namespace kernlet::ops
