#pragma once

#include <kernlet/device.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace kernlet::ops {

using Defines = std::map<std::string, std::string>;

/// An entry of a file in kernels/, compiled once for each device and set of defines.
const Kernel& builtin(const Device& device, std::string_view file, std::string_view entry,
                      const Defines& defines);

/// How a kernel cuts a flat array: each group takes `items` elements for each of its threads.
struct Tiling {
    std::size_t threads;
    std::size_t items;

    std::size_t size() const { return threads * items; }
    /// THREADS and ITEMS, added to `more`.
    Defines defines(Defines more) const;
};

/// On `cpu` barriers are dear, so there one thread runs through a long tile.
Tiling tiling_for(const Device& device, std::size_t gpu_items, std::size_t cpu_items);

/// Tells order.wgsl the dtype.
Defines order_of(const DType& dtype);

/// `x` on one axis. Throws unless it holds float32, int32 or uint32.
Buffer flattened(std::string_view operation, const Buffer& x);

constexpr std::size_t divide_up(std::size_t count, std::size_t size) {
    return (count + size - 1) / size;
}

/// The most 32-bit elements that one binding is given. Longer arrays are bound in windows.
std::size_t window_size(const Device& device);

/// The part of a flat array that one launch binds: whole tiles, but for the array's last.
struct Window {
    std::size_t begin;
    std::size_t end;
    std::uint32_t first_tile;
    Grid grid;

    Buffer of(const Buffer& array) const { return array.slice(begin, end); }
};

/// Calls `visit` with each window of `x`. An empty array has one, of one empty tile.
void for_each_window(const Buffer& x, const Tiling& tiling, auto&& visit) {
    const std::size_t step = window_size(x.device()) / tiling.size() * tiling.size();
    for (std::size_t begin = 0; begin == 0 || begin < x.size(); begin += step) {
        const std::size_t end = std::min(begin + step, x.size());
        const std::size_t tiles = std::max<std::size_t>(divide_up(end - begin, tiling.size()), 1);
        visit(Window{begin, end, static_cast<std::uint32_t>(begin / tiling.size()),
                     groups(static_cast<std::int64_t>(tiles))});
    }
}

/// The `Params` of reduce.wgsl and scan.wgsl.
struct TileParams {
    std::uint32_t first_tile;
    std::uint32_t zero;
};

/// Reduces each tile of a flat `x` to one element. `kind` is "SUM", "MIN" or "MAX", and a sum
/// starts from the bits `zero`.
Buffer reduce_tiles(const Buffer& x, const Tiling& tiling, const char* kind, std::uint32_t zero);

} // namespace kernlet::ops
