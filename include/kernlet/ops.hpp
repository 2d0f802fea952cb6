#pragma once

#include <kernlet/buffer.hpp>
#include <kernlet/export.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

/// Building blocks that mean what NumPy's do. Each queues its work on the input's device, and
/// returns at once: a new buffer, or `out`, which must have the result's shape and dtype and may
/// overlap the input.
namespace kernlet::ops {

/// One axis, several, or by default all. A negative one counts from the last.
struct Axes {
    Axes() = default;
    Axes(std::integral auto axis) : Axes{static_cast<std::int64_t>(axis)} {}
    Axes(std::initializer_list<std::int64_t> axes) : list(axes) {}

    std::optional<std::vector<std::int64_t>> list;
};

struct ReduceOptions {
    Axes axis{};
    /// Leaves the reduced axes in the result, with length 1.
    bool keepdims = false;
    std::optional<Buffer> out{};
};

/// The sum, in the input's dtype. Integers wrap around.
KERNLET_API Buffer sum(const Buffer& x);
KERNLET_API Buffer sum(const Buffer& x, const ReduceOptions& options);
/// The smallest element, or NaN if there is one. A reduced axis must not be empty.
KERNLET_API Buffer min(const Buffer& x);
KERNLET_API Buffer min(const Buffer& x, const ReduceOptions& options);
/// The largest element, or NaN if there is one. A reduced axis must not be empty.
KERNLET_API Buffer max(const Buffer& x);
KERNLET_API Buffer max(const Buffer& x, const ReduceOptions& options);
/// The uint32 position of the first element that `min` could return: on one axis, or by default in
/// the flattened input.
KERNLET_API Buffer argmin(const Buffer& x, const ReduceOptions& options = {});
/// The same for `max`.
KERNLET_API Buffer argmax(const Buffer& x, const ReduceOptions& options = {});

/// The running sums of the flattened input, each with its own element. Integers wrap around.
KERNLET_API Buffer cumsum(const Buffer& x);
KERNLET_API Buffer cumsum(const Buffer& x, const std::optional<Buffer>& out);
/// The flattened input in ascending order, NaNs last. Equal elements keep their order.
KERNLET_API Buffer sort(const Buffer& x);
KERNLET_API Buffer sort(const Buffer& x, const std::optional<Buffer>& out);
/// The uint32 positions in `x` of the elements of `sort(x)`.
KERNLET_API Buffer argsort(const Buffer& x);
KERNLET_API Buffer argsort(const Buffer& x, const std::optional<Buffer>& out);

struct MatmulOptions {
    /// Each swaps the last two axes of an operand, without a copy. A vector stays as it is.
    bool transpose_a = false;
    bool transpose_b = false;
    std::optional<Buffer> out{};
};

/// The matrix product of float32, float16, bfloat16 or float64 buffers. The 16-bit types are summed
/// in float32. Vectors and stacks of matrices follow NumPy's rules.
KERNLET_API Buffer matmul(const Buffer& a, const Buffer& b);
KERNLET_API Buffer matmul(const Buffer& a, const Buffer& b, const MatmulOptions& options);
/// The inner product of two vectors of one length, with shape (). It takes `matmul`'s dtypes.
KERNLET_API Buffer dot(const Buffer& a, const Buffer& b, const std::optional<Buffer>& out = {});

} // namespace kernlet::ops
