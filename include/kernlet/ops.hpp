#pragma once

#include <kernlet/buffer.hpp>
#include <kernlet/export.hpp>

/// Building blocks that mean what NumPy's do. Each queues its work on the input's device, and
/// returns a new buffer at once. All but `matmul` take float32, int32 or uint32, and work on the
/// flattened input.
namespace kernlet::ops {

/// The sum, with shape (). Integers wrap around.
KERNLET_API Buffer sum(const Buffer& x);
/// The smallest element, with shape (), or NaN if there is one. `x` must not be empty.
KERNLET_API Buffer min(const Buffer& x);
/// The largest element, with shape (), or NaN if there is one. `x` must not be empty.
KERNLET_API Buffer max(const Buffer& x);
/// The running sums, each with its own element. Integers wrap around.
KERNLET_API Buffer cumsum(const Buffer& x);
/// The elements in ascending order, NaNs last. Equal ones keep their order.
KERNLET_API Buffer sort(const Buffer& x);
/// The uint32 positions in `x` of the elements of `sort(x)`.
KERNLET_API Buffer argsort(const Buffer& x);
/// The matrix product of float32 or float16 buffers, summed in float32. Vectors and stacks of
/// matrices follow NumPy's rules.
KERNLET_API Buffer matmul(const Buffer& a, const Buffer& b);

} // namespace kernlet::ops
