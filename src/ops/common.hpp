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
                      const Defines& defines, std::uint32_t subgroup_size = 0);

/// How a kernel cuts a flat array: each group takes `items` elements for each of its threads.
struct Tiling {
    std::size_t threads;
    std::size_t items;

    std::size_t size() const { return threads * items; }
    /// THREADS and ITEMS, added to `more`.
    Defines defines(Defines more) const;
};

/// 256, or 128 on a device that allows no more.
std::size_t group_threads(const Device& device);

/// On a CPU barriers are dear, so there one thread runs through a long tile.
Tiling tiling_for(const Device& device, std::size_t gpu_items, std::size_t cpu_items);

/// Throws unless the device has the feature, which `dtype` needs.
void require_feature(std::string_view operation, const Device& device, std::string_view feature,
                     const DType& dtype);

/// Names the operation's rows in profiles, for as long as the result lives.
ProfileName profile_name(const char* operation, const Buffer& x);

inline Buffer flattened(const Buffer& x) { return x.reshape(x.count()); }
inline Buffer bytes_of(const Buffer& x) { return flattened(x).view(Scalar::uint8); }
/// The bytes of `x` as uint32, to be read. If they end inside a word, this is a padded copy.
Buffer words_of(const Buffer& x);

constexpr std::size_t divide_up(std::size_t count, std::size_t size) {
    return (count + size - 1) / size;
}

/// The most elements that one binding is given. Longer arrays are bound in windows.
std::size_t window_size(const Device& device, std::size_t element_size = 4);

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
    const std::size_t step =
        window_size(x.device(), x.dtype().size()) / tiling.size() * tiling.size();
    for (std::size_t begin = 0; begin == 0 || begin < x.size(); begin += step) {
        const std::size_t end = std::min(begin + step, x.size());
        const std::size_t tiles = std::max<std::size_t>(divide_up(end - begin, tiling.size()), 1);
        visit(Window{begin, end, static_cast<std::uint32_t>(begin / tiling.size()),
                     groups(static_cast<std::int64_t>(tiles))});
    }
}

} // namespace kernlet::ops
