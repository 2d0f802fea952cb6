#include "ops/common.hpp"
#include "ops/output.hpp"
#include "ops/reduce_step.hpp"

#include <kernlet/error.hpp>
#include <kernlet/ops.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <bitset>
#include <utility>

namespace kernlet::ops {
namespace {

using AxisSet = std::bitset<Shape::max_rank>;

const char* name_of(Reduction reduction) {
    return std::array{"sum", "min", "max", "argmin", "argmax"}[static_cast<std::size_t>(reduction)];
}

AxisSet axes_of(Reduction reduction, const Shape& shape, const Axes& axes) {
    if (!axes.list) {
        return AxisSet().set();
    }
    const char* operation = name_of(reduction);
    if (finds_positions(reduction) && axes.list->size() != 1) {
        throw ArgumentError(
            fmt::format("{}: axis is ({}).\nGive one axis, or none for the flattened buffer.",
                        operation, fmt::join(*axes.list, ", ")));
    }
    // As in NumPy, a single number has the axes 0 and -1.
    const auto rank = std::max<std::int64_t>(static_cast<std::int64_t>(shape.rank()), 1);
    AxisSet set;
    for (const std::int64_t axis : *axes.list) {
        if (axis < -rank || axis >= rank) {
            throw ArgumentError(
                fmt::format("{}: a buffer of shape {} has no axis {}.\nGive one from {} to {}.",
                            operation, shape.str(), axis, -rank, rank - 1));
        }
        if (set[(axis + rank) % rank]) {
            throw ArgumentError(fmt::format("{}: axis ({}) names an axis twice.\nGive each once.",
                                            operation, fmt::join(*axes.list, ", ")));
        }
        set.set((axis + rank) % rank);
    }
    return set;
}

/// Reduces the middle axis of three. `result` takes the answer if it has the answer's dtype.
Buffer reduce_middle(Reduction reduction, const Buffer& x, const std::optional<Buffer>& result);

/// A binding must hold at least two rows. Of wider ones, a few columns at a time are gathered.
Buffer reduce_wide(Reduction reduction, const Buffer& x, std::size_t width) {
    const Device device = x.device();
    const std::size_t length = x.shape()[1];
    const std::size_t inner = x.shape()[2];
    std::optional<Buffer> whole;
    for (std::size_t row = 0; row < x.size(); ++row) {
        const Buffer matrix = x[static_cast<std::int64_t>(row)];
        for (std::size_t begin = 0; begin < inner; begin += width) {
            const std::size_t end = std::min(begin + width, inner);
            const Buffer gathered = device.empty({1, length, end - begin}, x.dtype());
            for (std::int64_t step = 0; std::cmp_less(step, length); ++step) {
                gathered[0][step].write(matrix[step].slice(begin, end));
            }
            const Buffer part = reduce_middle(reduction, gathered, std::nullopt);
            whole = whole ? whole : device.empty(x.size() * inner, part.dtype());
            whole->slice(row * inner + begin, row * inner + end).write(part);
        }
    }
    return whole.value();
}

Buffer reduce_middle(Reduction reduction, const Buffer& x, const std::optional<Buffer>& result) {
    const std::size_t widest =
        window_size(x.device(), std::max<std::size_t>(x.dtype().size(), 4)) / 2;
    if (x.shape()[2] > widest) {
        return reduce_wide(reduction, x, widest / 2);
    }
    Partial partial{x};
    do {
        partial = reduce_step(reduction, partial, result);
    } while (partial.values.shape()[1] > 1);
    return partial.positions.value_or(partial.values);
}

/// Reduces each run of neighbouring axes in turn, from the last.
void reduce_axes(Reduction reduction, const Buffer& x, const AxisSet& axes, const Buffer& result) {
    Buffer rest = x;
    std::size_t inner = 1;
    std::size_t axis = x.ndim();
    const auto take_run = [&](bool reduced) {
        std::size_t length = 1;
        for (; axis > 0 && (axes[axis - 1] == reduced || x.shape()[axis - 1] == 1); --axis) {
            length *= x.shape()[axis - 1];
        }
        return length;
    };
    for (bool last = false; !last;) {
        inner *= take_run(false);
        const std::size_t length = take_run(true);
        const std::size_t outer = rest.count() / (length * inner);
        last = outer * inner == result.count();
        rest = reduce_middle(reduction, rest.reshape({outer, length, inner}),
                             last ? std::optional(result) : std::nullopt);
    }
    if (!rest.overlaps(result)) {
        result.write(rest.dtype() == result.dtype() ? rest : rest.astype(result.dtype()));
    }
}

Buffer reduce(Reduction reduction, const Buffer& x, const ReduceOptions& options) {
    const char* operation = name_of(reduction);
    require_reducible(operation, x, reduction);
    const AxisSet axes = axes_of(reduction, x.shape(), options.axis);
    Shape shape;
    std::size_t length = 1;
    for (std::size_t axis = 0; axis < x.ndim(); ++axis) {
        length *= axes[axis] ? x.shape()[axis] : 1;
        if (!axes[axis] || options.keepdims) {
            shape.append(axes[axis] ? 1 : static_cast<std::int64_t>(x.shape()[axis]));
        }
    }
    const auto on_axes = [&](std::string_view words) {
        return options.axis.list ? fmt::format("{}{}", words, fmt::join(*options.axis.list, ", "))
                                 : "";
    };
    if (length == 0 && reduction != Reduction::sum) {
        const bool least = reduction == Reduction::min || reduction == Reduction::argmin;
        throw ArgumentError(fmt::format(
            "{}: a buffer of shape {} has no {}{}.\nPass at least one element.", operation,
            x.shape().str(), least ? "minimum" : "maximum", on_axes(" on axis ")));
    }
    if (finds_positions(reduction) && length > std::size_t{1} << 32) {
        throw ArgumentError(
            fmt::format("{}: positions among {} elements do not fit uint32.\nReduce slices of it.",
                        operation, length));
    }

    const Output output(operation, options.out, shape,
                        finds_positions(reduction) ? Scalar::uint32 : x.dtype(), {&x});
    const ProfileName name(
        [&] { return fmt::format("ops.{} {}{}", operation, x.shape().str(), on_axes(" axis ")); });
    if (x.count() == 0) {
        output.buffer().fill(0);
    } else {
        reduce_axes(reduction, x, axes, output.buffer());
    }
    return output.finish();
}

} // namespace

Buffer sum(const Buffer& x) { return sum(x, {}); }
Buffer sum(const Buffer& x, const ReduceOptions& options) {
    return reduce(Reduction::sum, x, options);
}

Buffer min(const Buffer& x) { return min(x, {}); }
Buffer min(const Buffer& x, const ReduceOptions& options) {
    return reduce(Reduction::min, x, options);
}

Buffer max(const Buffer& x) { return max(x, {}); }
Buffer max(const Buffer& x, const ReduceOptions& options) {
    return reduce(Reduction::max, x, options);
}

Buffer argmin(const Buffer& x, const ReduceOptions& options) {
    return reduce(Reduction::argmin, x, options);
}

Buffer argmax(const Buffer& x, const ReduceOptions& options) {
    return reduce(Reduction::argmax, x, options);
}

} // namespace kernlet::ops
