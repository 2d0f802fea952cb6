#include "ops/common.hpp"

#include <kernlet/ops.hpp>

#include <bit>

namespace kernlet::ops {
namespace {

// Both take a flat buffer of float32 or uint32 that is not empty.

/// Sums each tile, scans those sums, and then scans each tile. It reads `x` twice.
Buffer scan_in_levels(const Buffer& x) {
    const Device device = x.device();
    const bool floats = x.dtype() == Scalar::float32;
    const std::uint32_t zero = floats ? std::bit_cast<std::uint32_t>(-0.0F) : 0;
    const Tiling tiling = tiling_for(device, 8, 4096);
    const Kernel& kernel =
        builtin(device, "scan.wgsl", "scan", tiling.defines({{"T", floats ? "f32" : "u32"}}));

    // The first tile takes no carry, so any buffer will do for it.
    const Buffer carries =
        x.size() > tiling.size() ? scan_in_levels(reduce_tiles(x, tiling, "SUM", zero)) : x;
    Buffer sums = device.empty(x.shape(), x.dtype());
    for_each_window(x, tiling, [&](const Window& window) {
        kernel(window.grid, window.of(x), carries, window.of(sums),
               TileParams{window.first_tile, zero});
    });
    return sums;
}

/// Reads `x` once, but groups wait for groups that started before them.
Buffer scan_in_one_pass(const Buffer& x) {
    constexpr Tiling tiling{256, 32};
    const Device device = x.device();
    const Defines defines =
        tiling.defines({{"T", x.dtype() == Scalar::float32 ? "float" : "uint"}});
    const Kernel& clear = builtin(device, "scan_one_pass.metal", "clear", defines);
    const Kernel& scan = builtin(device, "scan_one_pass.metal", "scan_one_pass", defines);

    const auto tiles = static_cast<std::int64_t>(divide_up(x.size(), tiling.size()));
    // The counter, the leaves, and a 31st as many nodes above them, with each level rounded up.
    const std::int64_t words = tiles + tiles / 31 + 8;
    const Buffer board = device.empty<std::uint64_t>(words);
    Buffer sums = device.empty(x.shape(), x.dtype());
    // A launch, not zeros(): a graph must clear the board at each replay.
    clear(threads(words), board);
    scan(groups(tiles).group_size(tiling.threads), x, x.slice(0, x.size() / 4 * 4), sums, board,
         x.size());
    return sums;
}

} // namespace

Buffer cumsum(const Buffer& x) {
    const Buffer flat = flattened("cumsum", x);
    if (flat.size() == 0) {
        return x.device().empty(0, x.dtype());
    }
    const Buffer input = x.dtype() == Scalar::int32 ? flat.view(Scalar::uint32) : flat;
    // Only CUDA promises that a group which has started keeps running.
    const bool one_pass = x.device().backend() == "cuda";
    return (one_pass ? scan_in_one_pass(input) : scan_in_levels(input)).view(x.dtype());
}

} // namespace kernlet::ops
