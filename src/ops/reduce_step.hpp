#pragma once

#include <kernlet/buffer.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

/// One launch of reduce.wgsl, or several where an array is too long to bind.
namespace kernlet::ops {

enum class Reduction : std::uint8_t { sum, min, max, argmin, argmax };

constexpr bool finds_positions(Reduction reduction) { return reduction >= Reduction::argmin; }

/// Throws unless the device can reduce the dtype of `x`.
void require_reducible(std::string_view operation, const Buffer& x, Reduction reduction);
/// The type that a scalar is added as. Signed and unsigned sums have the same bits.
Scalar summed_as(Scalar scalar);
/// Of a type that `summed_as` gives.
const char* wgsl_name(Scalar scalar);

/// What is left to reduce, of shape (outer, length, inner).
struct Partial {
    /// For argmin and argmax, after the first step: unsigned keys, of which the greatest wins.
    Buffer values;
    std::optional<Buffer> positions{};
};

/// Shortens the middle axis of `from`, which is not empty. 16-bit floats become float32. If one
/// element is left on that axis, the values or positions go to `result`, if that has their dtype.
Partial reduce_step(Reduction reduction, const Partial& from, const std::optional<Buffer>& result);

/// The sum of each `size` elements of a flat `x`, from -0.0. `size` is a power of two, 4 or more.
Buffer sum_tiles(const Buffer& x, std::size_t size);

} // namespace kernlet::ops
