#include "core/text.hpp"
#include "ops/common.hpp"

#include <kernlet/error.hpp>
#include <kernlet/ops.hpp>

#include <array>

namespace kernlet::ops {
namespace {

constexpr std::uint32_t digit_bits = 8;
/// Positions have 32 bits, those of the last tile's padding too.
constexpr std::size_t max_length = (std::size_t{1} << 32) - (1 << 16);

struct Params {
    std::uint32_t shift;
    std::uint32_t tiles;
    std::uint32_t first_tile;
    std::uint32_t first_target;
};

/// The sorted elements of `x`, or with `indices` their positions, as uint32.
Buffer radix_sort(std::string_view operation, const Buffer& x, bool indices) {
    Buffer keys = flattened(operation, x).view(Scalar::uint32);
    const Device device = x.device();
    const std::size_t length = keys.size();
    if (length > max_length) {
        throw ArgumentError(concat(operation, ": ", length, " elements are over the limit of ",
                                   max_length, ".\nSort slices, and merge them."));
    }
    const auto fresh = [&] { return device.empty<std::uint32_t>(length); };
    if (length == 0) {
        return fresh();
    }

    // The longer tile needs 34 KiB of group memory, and was slower on Vulkan.
    const Tiling tiling = tiling_for(device, device.backend() == "cuda" ? 32 : 16, 32768);
    Defines defines = tiling.defines(order_of(x.dtype()));
    const Kernel& count_digits = builtin(device, "sort.wgsl", "count_digits", defines);
    if (indices) {
        defines.emplace("INDICES", "1");
    }
    const Kernel& scatter = builtin(device, "sort.wgsl", "scatter", defines);

    const auto tiles = static_cast<std::uint32_t>(divide_up(length, tiling.size()));
    const Buffer counts = device.empty<std::uint32_t>(std::size_t{tiles} << digit_bits);
    // The passes write to the two of each in turn.
    const std::array moved{fresh(), fresh()};
    const std::array positions = indices ? std::array{fresh(), fresh()} : moved;

    for (std::uint32_t shift = 0; shift < 32; shift += digit_bits) {
        const std::size_t turn = shift / digit_bits % 2;
        for_each_window(keys, tiling, [&](const Window& from) {
            count_digits(from.grid, Params{shift, tiles, from.first_tile, 0}, from.of(keys),
                         counts);
        });
        const Buffer ends = cumsum(counts);
        // Any element may go anywhere, so each window is read once for each window of the result.
        for_each_window(keys, tiling, [&](const Window& from) {
            for_each_window(keys, tiling, [&](const Window& to) {
                const Params params{shift, tiles, from.first_tile,
                                    static_cast<std::uint32_t>(to.begin)};
                const auto launch = [&](const auto&... more) {
                    scatter(from.grid, params, from.of(keys), ends, to.of(moved[turn]), more...);
                };
                indices ? launch(from.of(positions[1 - turn]), to.of(positions[turn])) : launch();
            });
        });
        keys = moved[turn];
    }
    return positions[1];
}

} // namespace

Buffer sort(const Buffer& x) { return radix_sort("sort", x, false).view(x.dtype()); }
Buffer argsort(const Buffer& x) { return radix_sort("argsort", x, true); }

} // namespace kernlet::ops
