#include "ops/common.hpp"
#include "ops/output.hpp"
#include "ops/reduce_step.hpp"

#include <kernlet/ops.hpp>

namespace kernlet::ops {
namespace {

// Both take flat buffers that are not empty, of a dtype that `summed_as` gives.

/// Sums each tile, scans those sums, and then scans each tile. It reads `x` twice.
void scan_in_levels(const Buffer& x, const Buffer& sums) {
    const Device device = x.device();
    // A tile takes about 8 KiB of group memory.
    const Tiling tiling = tiling_for(device, 32 / x.dtype().size(), 4096);
    const Kernel& kernel = builtin(device, "scan.wgsl", "scan",
                                   tiling.defines({{"T", wgsl_name(x.dtype().scalar())}}));

    // The first tile takes no carry, so any buffer will do for it.
    Buffer carries = x;
    if (x.size() > tiling.size()) {
        const Buffer totals = sum_tiles(x, tiling.size());
        carries = device.empty(totals.shape(), x.dtype());
        scan_in_levels(totals, carries);
    }
    for_each_window(x, tiling, [&](const Window& window) {
        kernel(window.grid, window.of(x), carries, window.of(sums), Value{-0.0, window.first_tile});
    });
}

/// Reads `x` once, but groups wait for groups that started before them.
void scan_in_one_pass(const Buffer& x, const Buffer& sums) {
    constexpr Tiling tiling{256, 32};
    const Device device = x.device();
    const Kernel& scan =
        builtin(device, "scan_one_pass.comp", "scan_one_pass",
                tiling.defines({{"IS_FLOAT", x.dtype() == Scalar::float32 ? "1" : "0"}}), 32);

    const auto tiles = static_cast<std::int64_t>(divide_up(x.size(), tiling.size()));
    // The counter, the leaves, and a 31st as many nodes above them, with each level rounded up.
    const std::int64_t words = tiles + tiles / 31 + 8;
    const Buffer board = device.empty<std::uint64_t>(words);
    // A launch, not zeros(): a graph must clear the board at each replay.
    board.fill(0);
    scan(groups(tiles), x, sums, board);
}

void scan(const Buffer& x, const Buffer& sums) {
    const Device device = x.device();
    const bool one_pass = x.dtype().size() == 4 && x.size() >> 31 == 0 &&
                          device.features().contains("forward_progress");
    // The one pass writes four elements at once.
    if (one_pass && sums.offset() % 16 == 0) {
        scan_in_one_pass(x, sums);
    } else {
        scan_in_levels(x, sums);
    }
}

} // namespace

Buffer cumsum(const Buffer& x) { return cumsum(x, std::nullopt); }

Buffer cumsum(const Buffer& x, const std::optional<Buffer>& out) {
    require_reducible("cumsum", x, Reduction::sum);
    const ProfileName name = profile_name("cumsum", x);
    const Output output("cumsum", out, x.count(), x.dtype(), {&x});
    if (x.count() == 0) {
        return output.finish();
    }
    const Scalar summed = summed_as(x.dtype().scalar());
    if (size_of(summed) == x.dtype().size()) {
        scan(flattened(x).view(summed), output.buffer().view(summed));
    } else {
        const Buffer sums = x.device().empty(x.count(), summed);
        scan(flattened(x).astype(summed), sums);
        output.buffer().write(sums.astype(x.dtype()));
    }
    return output.finish();
}

} // namespace kernlet::ops
