#include "core/text.hpp"
#include "ops/common.hpp"

#include <kernlet/error.hpp>
#include <kernlet/ops.hpp>

namespace kernlet::ops {
namespace {

Buffer reduce(Buffer x, const char* kind) {
    const Tiling tiling = tiling_for(x.device(), 16, 4096);
    do {
        x = reduce_tiles(x, tiling, kind, 0);
    } while (x.size() > 1);
    return x.reshape({});
}

Buffer not_empty(std::string_view operation, const Buffer& x) {
    if (x.shape().count() == 0) {
        throw ArgumentError(concat(operation, ": a buffer of shape ", x.shape().str(), " has no ",
                                   operation, "imum.\nPass at least one element."));
    }
    return flattened(operation, x);
}

} // namespace

Buffer reduce_tiles(const Buffer& x, const Tiling& tiling, const char* kind, std::uint32_t zero) {
    const Device device = x.device();
    // Signed and unsigned sums have the same bits, so they share a kernel.
    Defines defines = std::string_view(kind) == "SUM"
                          ? Defines{{"T", x.dtype() == Scalar::float32 ? "f32" : "u32"}}
                          : order_of(x.dtype());
    defines.emplace(kind, "1");
    const Kernel& kernel = builtin(device, "reduce.wgsl", "reduce", tiling.defines(defines));

    const Buffer bits = x.view(Scalar::uint32);
    const Buffer results =
        device.empty<std::uint32_t>(std::max<std::size_t>(divide_up(x.size(), tiling.size()), 1));
    for_each_window(x, tiling, [&](const Window& window) {
        kernel(window.grid, window.of(bits), results, TileParams{window.first_tile, zero});
    });
    return results.view(x.dtype());
}

Buffer sum(const Buffer& x) { return reduce(flattened("sum", x), "SUM"); }
Buffer min(const Buffer& x) { return reduce(not_empty("min", x), "MIN"); }
Buffer max(const Buffer& x) { return reduce(not_empty("max", x), "MAX"); }

} // namespace kernlet::ops
