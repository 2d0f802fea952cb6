#include "ops/matmul_product.hpp"

#include "core/round_up.hpp"
#include "ops/common.hpp"
#include "ops/matmul_launch.hpp"
#include "ops/matmul_plan.hpp"

#include <utility>

namespace kernlet::ops {

Stack::Stack(const Buffer& buffer) : memory(flattened(buffer)) {
    const Shape& shape = buffer.shape();
    columns = {shape[shape.rank() - 1], 1};
    rows = {shape[shape.rank() - 2], columns.length};
    for (std::size_t axis = 0; axis + 2 < shape.rank(); ++axis) {
        matrices.length *= shape[axis];
    }
    matrices.stride = matrices.length > 1 ? rows.length * columns.length : 0;
}

std::size_t Stack::span() const {
    return count() > 0 ? matrices.reach() + rows.reach() + columns.reach() + 1 : 0;
}

Buffer Stack::bytes() const { return memory.slice(first, first + span()).view(Scalar::uint8); }

bool Stack::in_packs(AxisOf axis, std::size_t size) const {
    const Axis& across = axis == &Stack::rows ? columns : rows;
    const auto whole = [&](const Axis& other) {
        return other.length == 1 || other.stride % size == 0;
    };
    return (this->*axis).stride == 1 && (this->*axis).length % size == 0 && whole(across) &&
           whole(matrices) && (memory.offset() / memory.dtype().size() + first) % size == 0;
}

Stack Stack::transposed() const {
    Stack result = *this;
    std::swap(result.rows, result.columns);
    return result;
}

Stack Stack::part(AxisOf axis, std::size_t begin, std::size_t end) const {
    Stack result = *this;
    result.first += begin * (this->*axis).stride;
    (result.*axis).length = end - begin;
    return result;
}

namespace {

/// Near the middle, and where it can at a place that keeps the second half aligned.
std::size_t middle_of(std::size_t length) {
    return length > 128 ? round_up(length / 2, 64) : length / 2;
}

/// Makes the two halves of c along one of its axes.
void multiply_halves(const Product& product, Stack::AxisOf axis) {
    const std::size_t length = (product.c.*axis).length;
    const std::size_t middle = middle_of(length);
    for (const auto& [begin, end] : {std::pair(std::size_t{0}, middle), {middle, length}}) {
        multiply({axis == &Stack::columns ? product.a : product.a.part(axis, begin, end),
                  axis == &Stack::rows ? product.b : product.b.part(axis, begin, end),
                  product.c.part(axis, begin, end)});
    }
}

Stack::AxisOf outermost(const Stack& stack) {
    if (stack.matrices.length > 1) {
        return &Stack::matrices;
    }
    return stack.rows.reach() > stack.columns.reach() ? &Stack::rows : &Stack::columns;
}

/// The most elements that a kernel is given, of the operands' dtype or that of the sums.
std::size_t window_for(const Product& product) {
    return window_size(product.device(), size_of(product.sum_scalar()));
}

/// Has `fill` write `count` results like c to one stack, and adds them up into c. If they would not
/// fit a binding, it makes the halves of c instead.
void multiply_in_parts(const Product& product, std::size_t count, auto&& fill) {
    // A GPU writes rows of whole quads faster.
    const std::size_t pitch = product.device().kind() != DeviceKind::cpu && product.n() > 64
                                  ? round_up(product.n(), 4)
                                  : product.n();
    if (count * product.matrices() * product.m() * pitch > window_for(product)) {
        multiply_halves(product, outermost(product.c));
        return;
    }
    const Stack parts =
        Stack(product.device().empty({count * product.matrices(), product.m(), pitch},
                                     product.sum_scalar()))
            .part(&Stack::columns, 0, product.n());
    fill(parts);
    add_parts(product, parts);
}

/// For a single matrix of each.
void multiply_halves_of_k(const Product& product) {
    multiply_in_parts(product, 2, [&](const Stack& parts) {
        const std::size_t ends[] = {0, middle_of(product.k()), product.k()};
        for (const std::size_t half : {0, 1}) {
            multiply({product.a.part(&Stack::columns, ends[half], ends[half + 1]),
                      product.b.part(&Stack::rows, ends[half], ends[half + 1]),
                      parts.part(&Stack::matrices, half, half + 1)});
        }
    });
}

} // namespace

void multiply(const Product& product) {
    const std::size_t window = window_for(product);
    if (product.c.span() > window) {
        multiply_halves(product, outermost(product.c));
        return;
    }
    for (const auto& [operand, along_k] :
         {std::pair(&product.a, &Stack::columns), {&product.b, &Stack::rows}}) {
        if (operand->span() > window) {
            const Stack::AxisOf axis = outermost(*operand);
            axis == along_k ? multiply_halves_of_k(product) : multiply_halves(product, axis);
            return;
        }
    }

    const MatmulPlan plan = plan_matmul(product);
    if (plan.parts() == 1) {
        launch(plan, plan.product.c);
    } else {
        multiply_in_parts(plan.product, plan.parts(),
                          [&](const Stack& parts) { launch(plan, parts); });
    }
}

} // namespace kernlet::ops
