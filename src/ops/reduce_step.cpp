#include "ops/reduce_step.hpp"

#include "ops/common.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <array>
#include <bit>
#include <limits>

namespace kernlet::ops {
namespace {

/// reduce.wgsl's Params, in two parts.
template <class Bits> struct Order {
    Bits zero = 0;
    Bits flipped = 0;
    Bits flipped_if_negative = 0;
    Bits infinity = 0;
};
struct Sizes {
    std::uint32_t outer, length, inner, span, parts, across, along;
    std::uint32_t folds, looks_up, first_position, is_bfloat;
};
template <class Bits> struct ReduceParams {
    Order<Bits> order;
    Sizes sizes;
};

/// How the groups of one step divide their work.
struct Plan {
    Reduction reduction;
    std::size_t threads = 0;
    /// How many neighbouring elements a thread loads at once.
    std::size_t lanes = 1;
    /// A group's threads on the inner and the middle axis.
    std::size_t across = 1;
    std::size_t along = 1;
    /// How many steps along the middle axis become one.
    std::size_t span = 0;
    /// ROWS or COLUMNS, if the kernel is compiled for `across` and `along`.
    const char* layout = nullptr;
    bool from_negative_zero = false;
};

/// The most elements of `x` that one launch takes. Its results may be twice as wide as halves.
std::size_t window_of(const Buffer& x) {
    return window_size(x.device(), std::max<std::size_t>(x.dtype().size(), 4));
}

Plan plan_for(Reduction reduction, const Buffer& x, std::optional<std::size_t> span = {}) {
    const Device device = x.device();
    const std::size_t inner = x.shape()[2];
    const std::size_t longest = std::bit_floor(window_of(x) / inner);
    std::size_t length = std::min({x.shape()[1], longest, span.value_or(longest)});
    Plan plan{reduction, group_threads(device)};

    std::size_t steps = 0;
    if (device.kind() == DeviceKind::cpu) {
        // One SIMD group. It reads a long row, or few enough rows for the prefetcher to follow.
        plan.threads = 32;
        plan.layout = inner >= 32 ? "COLUMNS" : inner == 1 && length >= 64 ? "ROWS" : nullptr;
        plan.along = plan.layout && inner == 1 ? plan.threads : 1;
        plan.across = std::min(std::bit_ceil(inner), plan.threads);
        steps = inner >= 32 ? 16 : 256;
    } else {
        const std::size_t fastest = inner == 1 ? x.shape()[1] : inner;
        if (x.dtype().size() <= 4 && fastest % 4 == 0 && x.offset() % 16 == 0) {
            plan.lanes = 4;
        }
        length = inner == 1 ? divide_up(length, plan.lanes) : length;
        const std::size_t columns = std::bit_ceil(divide_up(inner, plan.lanes));
        plan.along = std::min(std::bit_ceil(divide_up(length, 8)),
                              plan.threads / std::min<std::size_t>(columns, 32));
        plan.across = std::min(columns, plan.threads / plan.along);
        steps = inner == 1 ? 16 * plan.lanes : 32;
    }
    plan.span = span.value_or(std::min(plan.along * steps, longest));
    return plan;
}

bool is_float(Scalar scalar) { return scalar >= Scalar::float16; }

template <class Float, class Bits> Order<Bits> order_for(const Plan& plan, Scalar scalar) {
    constexpr Bits all = ~Bits{0};
    constexpr Bits sign = ~(all >> 1);
    const bool floats = is_float(scalar);
    if (plan.reduction == Reduction::sum) {
        return {.zero = floats && plan.from_negative_zero ? sign : 0};
    }
    const bool is_unsigned = scalar == Scalar::uint32 || scalar == Scalar::uint64;
    const bool least = plan.reduction == Reduction::min || plan.reduction == Reduction::argmin;
    return {.flipped = (is_unsigned ? 0 : sign) ^ (least ? all : 0),
            .flipped_if_negative = floats ? ~sign : 0,
            .infinity = floats ? std::bit_cast<Bits>(std::numeric_limits<Float>::infinity()) : all};
}

/// The type that the kernel works in.
Scalar working_type(Reduction reduction, const DType& dtype) {
    if (reduction == Reduction::sum) {
        return summed_as(dtype.scalar());
    }
    return dtype.size() == 8 ? Scalar::uint64 : Scalar::uint32;
}

const Kernel& kernel_for(const Plan& plan, const Buffer& x) {
    const Scalar type = working_type(plan.reduction, x.dtype());
    Defines defines{{"T", wgsl_name(type)},
                    {"BITS", size_of(type) == 8 ? "64u" : "32u"},
                    {"THREADS", std::to_string(plan.threads)},
                    {"LANES", std::to_string(plan.lanes)}};
    for (const char* flag : {plan.reduction == Reduction::sum ? "SUM" : "EXTREME",
                             finds_positions(plan.reduction) ? "POSITIONS" : nullptr,
                             x.dtype().size() == 2 ? "HALF" : nullptr, plan.layout}) {
        if (flag) {
            defines.emplace(flag, "1");
        }
    }
    return builtin(x.device(), "reduce.wgsl", "reduce", defines);
}

void launch(const Plan& plan, const Partial& from, const Partial& to, std::size_t first_position) {
    const Buffer& x = from.values;
    const bool folds = x.shape()[2] == 1;
    const std::size_t fold = folds ? plan.lanes : 1;
    const auto narrow = [](auto count) { return static_cast<std::uint32_t>(count); };
    const Sizes sizes{.outer = narrow(x.shape()[0]),
                      .length = narrow(x.shape()[1] / fold),
                      .inner = narrow(divide_up(x.shape()[2], plan.lanes)),
                      .span = narrow(plan.span / fold),
                      .parts = narrow(to.values.shape()[1]),
                      .across = narrow(std::countr_zero(plan.across)),
                      .along = narrow(std::countr_zero(plan.along)),
                      .folds = folds,
                      .looks_up = from.positions.has_value(),
                      .first_position = narrow(first_position),
                      .is_bfloat = x.dtype() == Scalar::bfloat16};
    const Scalar scalar = x.dtype().scalar();
    const Value params = x.dtype().size() == 8
                             ? Value(ReduceParams<std::uint64_t>{
                                   order_for<double, std::uint64_t>(plan, scalar), sizes})
                             : Value(ReduceParams<std::uint32_t>{
                                   order_for<float, std::uint32_t>(plan, scalar), sizes});

    const std::size_t teams = plan.threads / (plan.across * plan.along);
    const Grid grid =
        groups(static_cast<std::int64_t>(divide_up(std::size_t{sizes.outer} * sizes.parts, teams) *
                                         divide_up(sizes.inner, plan.across)));
    const Buffer input = x.dtype().size() == 2 ? words_of(x) : bytes_of(x);
    const Kernel& kernel = kernel_for(plan, x);
    if (to.positions) {
        // Without earlier positions any buffer will do for them.
        kernel(grid, params, input, bytes_of(to.values), bytes_of(from.positions.value_or(input)),
               *to.positions);
    } else {
        kernel(grid, params, input, bytes_of(to.values));
    }
}

Partial each(const Partial& partial, auto&& view) {
    return {view(partial.values),
            partial.positions ? std::optional(view(*partial.positions)) : std::nullopt};
}

Partial outer_slice(const Partial& partial, std::size_t begin, std::size_t end) {
    return each(partial, [&](const Buffer& x) { return x.slice(begin, std::min(end, x.size())); });
}

/// Of a Partial whose outer axis has length 1.
Partial middle_slice(const Partial& partial, std::size_t begin, std::size_t end) {
    return each(partial, [&](const Buffer& x) {
        const Buffer rows = x[0].slice(begin, std::min(end, x.shape()[1]));
        return rows.reshape({1, rows.size(), x.shape()[2]});
    });
}

void launch_in_windows(const Plan& plan, const Partial& from, const Partial& to) {
    const Shape& shape = from.values.shape();
    const std::size_t window = window_of(from.values);
    if (shape.count() <= window) {
        launch(plan, from, to, 0);
    } else if (shape[0] > 1) {
        const std::size_t step =
            std::bit_floor(std::max<std::size_t>(window / (shape[1] * shape[2]), 1));
        for (std::size_t row = 0; row < shape[0]; row += step) {
            launch_in_windows(plan, outer_slice(from, row, row + step),
                              outer_slice(to, row, row + step));
        }
    } else {
        const std::size_t step = window / (plan.span * shape[2]);
        for (std::size_t part = 0; part < to.values.shape()[1]; part += step) {
            launch(plan, middle_slice(from, part * plan.span, (part + step) * plan.span),
                   middle_slice(to, part, part + step), part * plan.span);
        }
    }
}

Partial run(const Plan& plan, const Partial& from, const std::optional<Buffer>& result) {
    const Buffer& x = from.values;
    const Shape shape(x.shape()[0], divide_up(x.shape()[1], plan.span), x.shape()[2]);
    const auto place_for = [&](const DType& dtype) {
        const bool last = result && shape[1] == 1 && result->dtype() == dtype;
        return last ? result->reshape(shape) : x.device().empty(shape, dtype);
    };
    Partial to = finds_positions(plan.reduction)
                     ? Partial{x.device().empty(shape, working_type(plan.reduction, x.dtype())),
                               place_for(Scalar::uint32)}
                     : Partial{place_for(x.dtype().size() == 2 ? Scalar::float32 : x.dtype())};
    launch_in_windows(plan, from, to);
    return to;
}

} // namespace

void require_reducible(std::string_view operation, const Buffer& x, Reduction reduction) {
    constexpr std::array taken{Scalar::float32,  Scalar::int32,   Scalar::uint32, Scalar::float16,
                               Scalar::bfloat16, Scalar::float64, Scalar::int64,  Scalar::uint64};
    const DType& dtype = x.dtype();
    if (!dtype.is_scalar() || std::ranges::count(taken, dtype.scalar()) == 0) {
        throw ArgumentError(
            fmt::format("{}: the buffer holds {}.\nConvert it with astype() to float32, int32, "
                        "uint32, float16, bfloat16, float64, int64 or uint64.",
                        operation, dtype.str()));
    }
    if (dtype.size() == 8) {
        const bool doubles = working_type(reduction, dtype) == Scalar::float64;
        require_feature(operation, x.device(), doubles ? "f64" : "i64", dtype);
    }
}

Scalar summed_as(Scalar scalar) {
    if (is_float(scalar)) {
        return scalar == Scalar::float64 ? scalar : Scalar::float32;
    }
    return size_of(scalar) == 8 ? Scalar::uint64 : Scalar::uint32;
}

const char* wgsl_name(Scalar scalar) {
    if (is_float(scalar)) {
        return scalar == Scalar::float64 ? "f64" : "f32";
    }
    return scalar == Scalar::uint64 ? "u64" : "u32";
}

Partial reduce_step(Reduction reduction, const Partial& from, const std::optional<Buffer>& result) {
    return run(plan_for(from.positions ? Reduction::argmax : reduction, from.values), from, result);
}

Buffer sum_tiles(const Buffer& x, std::size_t size) {
    const Partial from{x.reshape({1, x.size(), 1})};
    Plan plan = plan_for(Reduction::sum, from.values, size);
    plan.from_negative_zero = true;
    return flattened(run(plan, from, std::nullopt).values);
}

} // namespace kernlet::ops
