#include "ops/common.hpp"
#include "ops/matmul_product.hpp"
#include "ops/output.hpp"

#include <kernlet/error.hpp>
#include <kernlet/ops.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::ops {
namespace {

/// The length of an axis, counted from the last. As in broadcasting, a missing one has length 1.
std::size_t from_last(const Shape& shape, std::size_t axis) {
    return axis < shape.rank() ? shape[shape.rank() - 1 - axis] : 1;
}

/// An input with at least two axes, and whether its last two are swapped.
struct Operand {
    Buffer buffer;
    bool transposed;

    Stack stack() const { return transposed ? Stack(buffer).transposed() : Stack(buffer); }
    /// What it gives to the stack `c[index]`.
    Operand part(const Buffer& c, std::int64_t index) const {
        return {buffer.ndim() < c.ndim() ? buffer : buffer[buffer.size() == 1 ? 0 : index],
                transposed};
    }
};

/// Goes down the axes of broadcast stacks until each operand has one matrix, or as many as `c`.
void multiply_stacks(const Operand& a, const Operand& b, const Buffer& c) {
    Product product{a.stack(), b.stack(), Stack(c)};
    const std::size_t count = product.matrices();
    const auto in_step = [&](const Stack& stack) {
        return stack.matrices.length == 1 || stack.matrices.length == count;
    };
    if (!in_step(product.a) || !in_step(product.b)) {
        for (std::int64_t index = 0; index < static_cast<std::int64_t>(c.size()); ++index) {
            multiply_stacks(a.part(c, index), b.part(c, index), c[index]);
        }
        return;
    }
    if (product.b.matrices.length == 1 && !a.transposed) {
        // One tall matrix reads b once.
        product.a.matrices = product.c.matrices = {};
        product.a.rows.length = product.c.rows.length *= count;
    } else {
        product.a.matrices.length = product.b.matrices.length = count;
    }
    multiply(product);
}

void check_operands(std::string_view operation, const Buffer& a, const Buffer& b) {
    const auto refuse = [&]<class... Values>(fmt::format_string<Values...> text,
                                             Values&&... values) {
        throw ArgumentError(
            fmt::format("{}: {}", operation, fmt::format(text, std::forward<Values>(values)...)));
    };
    if (a.device() != b.device()) {
        refuse("'a' is on {} and 'b' on {}.\nCreate both on one device.", a.device().id(),
               b.device().id());
    }
    // Kernels read bfloat16 as 16-bit integers.
    constexpr std::pair<Scalar, std::string_view> needs[] = {{Scalar::float32, ""},
                                                             {Scalar::float16, "f16"},
                                                             {Scalar::bfloat16, "i16"},
                                                             {Scalar::float64, "f64"}};
    const auto* need =
        std::ranges::find_if(needs, [&](const auto& one) { return a.dtype() == one.first; });
    if (a.dtype() != b.dtype() || need == std::end(needs)) {
        refuse("'a' holds {} and 'b' {}.\nGive both the same one of float32, float16, bfloat16 and "
               "float64, with astype.",
               a.dtype().str(), b.dtype().str());
    }
    if (!need->second.empty()) {
        require_feature(operation, a.device(), need->second, a.dtype());
    }
}

/// The axes before the matrices, broadcast against each other.
Shape stack_shape(const Shape& a, const Shape& b) {
    Shape result;
    for (std::size_t axis = std::max(a.rank(), b.rank()); axis-- > 2;) {
        const std::size_t left = from_last(a, axis);
        const std::size_t right = from_last(b, axis);
        if (left != right && left != 1 && right != 1) {
            throw ArgumentError(
                fmt::format("matmul: stacks of shapes {} and {} do not broadcast.\nMake each axis "
                            "before the last two equal, or 1.",
                            a.str(), b.str()));
        }
        result.append(static_cast<std::int64_t>(left == 1 ? right : left));
    }
    return result;
}

std::string spelled(const Buffer& operand, bool transposed) {
    return operand.shape().str() + (transposed && operand.ndim() > 1 ? ".T" : "");
}

} // namespace

Buffer matmul(const Buffer& a, const Buffer& b) { return matmul(a, b, {}); }

Buffer matmul(const Buffer& a, const Buffer& b, const MatmulOptions& options) {
    check_operands("matmul", a, b);
    if (a.ndim() == 0 || b.ndim() == 0) {
        throw ArgumentError(
            fmt::format("matmul: the shapes are {} and {}.\nEach needs at least one axis.",
                        a.shape().str(), b.shape().str()));
    }
    // A vector is a row on the left and a column on the right. The result loses that axis again.
    const Operand left =
        a.ndim() == 1 ? Operand{a.reshape({1, a.size()}), false} : Operand{a, options.transpose_a};
    const Operand right =
        b.ndim() == 1 ? Operand{b.reshape({b.size(), 1}), false} : Operand{b, options.transpose_b};
    const Stack rows = left.stack(), columns = right.stack();
    if (rows.columns.length != columns.rows.length) {
        throw ArgumentError(fmt::format("matmul: shapes {} and {} do not fit: 'a' has {} columns "
                                        "and 'b' {} rows.\nMake those equal.",
                                        spelled(a, left.transposed), spelled(b, right.transposed),
                                        rows.columns.length, columns.rows.length));
    }

    Shape full = stack_shape(a.shape(), b.shape());
    Shape squeezed = full;
    for (const auto& [operand, length] :
         {std::pair(&a, rows.rows.length), {&b, columns.columns.length}}) {
        full.append(static_cast<std::int64_t>(length));
        if (operand->ndim() > 1) {
            squeezed.append(static_cast<std::int64_t>(length));
        }
    }
    const ProfileName name([&] {
        return fmt::format("ops.matmul {} @ {}", spelled(a, left.transposed),
                           spelled(b, right.transposed));
    });
    const Output output("matmul", options.out, squeezed, a.dtype(), {&a, &b});
    if (full.count() > 0) {
        multiply_stacks(left, right, output.buffer().reshape(full));
    }
    return output.finish();
}

Buffer dot(const Buffer& a, const Buffer& b, const std::optional<Buffer>& out) {
    check_operands("dot", a, b);
    if (a.ndim() != 1 || a.shape() != b.shape()) {
        throw ArgumentError(
            fmt::format("dot: the shapes are {} and {}.\nPass two vectors of one length: use "
                        "reshape to flatten a buffer, or matmul for matrices.",
                        a.shape().str(), b.shape().str()));
    }
    const ProfileName name([&] { return fmt::format("ops.dot {}", a.shape().str()); });
    const Output output("dot", out, {}, a.dtype(), {&a, &b});
    multiply({Stack(a.reshape({1, a.size()})), Stack(b.reshape({b.size(), 1})),
              Stack(output.buffer().reshape({1, 1}))});
    return output.finish();
}

} // namespace kernlet::ops
