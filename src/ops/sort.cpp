#include "ops/common.hpp"
#include "ops/output.hpp"

#include <kernlet/error.hpp>
#include <kernlet/ops.hpp>

#include <fmt/format.h>

#include <array>

namespace kernlet::ops {
namespace {

constexpr std::uint32_t digit_bits = 8;
/// Positions have 32 bits, those of the last tile's padding too.
constexpr std::size_t max_length = (std::size_t{1} << 32) - (1 << 16);

struct SortParams {
    std::uint32_t shift;
    std::uint32_t tiles;
    std::uint32_t first_tile;
    std::uint32_t first_target;
};

/// Tells order.wgsl the dtype.
Defines order_of(std::string_view operation, const DType& dtype) {
    if (dtype != Scalar::float32 && dtype != Scalar::int32 && dtype != Scalar::uint32) {
        throw ArgumentError(
            fmt::format("{}: the buffer holds {}.\nCreate it as float32, int32 or uint32.",
                        operation, dtype.str()));
    }
    return {{dtype == Scalar::float32 ? "FLOAT32"
             : dtype == Scalar::int32 ? "INT32"
                                      : "UINT32",
             "1"}};
}

/// A tile lies in group memory, beside 3 KiB of tables.
Tiling sort_tiling(const Device& device) {
    const std::uint64_t memory = device.limits().max_group_memory;
    // The longest tile would fit in 35 KiB, but pays only where several such groups fit a core.
    Tiling tiling = tiling_for(device, memory > (64 << 10) ? 32 : 16, 32768);
    if (tiling.threads > 128 && 4 * tiling.size() + (3 << 10) > memory) {
        tiling.threads = 128;
    }
    return tiling;
}

/// The sorted elements of `x`, or with `indices` their positions.
Buffer radix_sort(const char* operation, const Buffer& x, const std::optional<Buffer>& out,
                  bool indices) {
    const Defines order = order_of(operation, x.dtype());
    const ProfileName name = profile_name(operation, x);
    Buffer keys = flattened(x).view(Scalar::uint32);
    const Device device = x.device();
    const std::size_t length = keys.size();
    if (length > max_length) {
        throw ArgumentError(
            fmt::format("{}: {} elements are over the limit of {}.\nSort slices, and merge them.",
                        operation, length, max_length));
    }
    const Output output(operation, out, length, indices ? Scalar::uint32 : x.dtype(), {&x});
    if (length == 0) {
        return output.finish();
    }

    const Tiling tiling = sort_tiling(device);
    Defines defines = tiling.defines(order);
    const Kernel& count_digits = builtin(device, "sort.wgsl", "count_digits", defines);
    if (indices) {
        defines.emplace("INDICES", "1");
    }
    const Kernel& scatter = builtin(device, "sort.wgsl", "scatter", defines);

    const auto tiles = static_cast<std::uint32_t>(divide_up(length, tiling.size()));
    const Buffer counts = device.empty<std::uint32_t>(std::size_t{tiles} << digit_bits);
    // The passes write to the two of each in turn.
    const auto fresh = [&] { return device.empty<std::uint32_t>(length); };
    const Buffer result = output.buffer().view(Scalar::uint32);
    const std::array moved{fresh(), indices ? fresh() : result};
    const std::array positions = indices ? std::array{fresh(), result} : moved;

    for (std::uint32_t shift = 0; shift < 32; shift += digit_bits) {
        const std::size_t turn = shift / digit_bits % 2;
        for_each_window(keys, tiling, [&](const Window& from) {
            count_digits(from.grid, SortParams{shift, tiles, from.first_tile, 0}, from.of(keys),
                         counts);
        });
        const Buffer ends = cumsum(counts);
        // Any element may go anywhere, so each window is read once for each window of the result.
        for_each_window(keys, tiling, [&](const Window& from) {
            for_each_window(keys, tiling, [&](const Window& to) {
                const SortParams params{shift, tiles, from.first_tile,
                                        static_cast<std::uint32_t>(to.begin)};
                const auto launch = [&](const auto&... more) {
                    scatter(from.grid, params, from.of(keys), ends, to.of(moved[turn]), more...);
                };
                indices ? launch(from.of(positions[1 - turn]), to.of(positions[turn])) : launch();
            });
        });
        keys = moved[turn];
    }
    return output.finish();
}

} // namespace

Buffer sort(const Buffer& x) { return sort(x, std::nullopt); }
Buffer sort(const Buffer& x, const std::optional<Buffer>& out) {
    return radix_sort("sort", x, out, false);
}

Buffer argsort(const Buffer& x) { return argsort(x, std::nullopt); }
Buffer argsort(const Buffer& x, const std::optional<Buffer>& out) {
    return radix_sort("argsort", x, out, true);
}

} // namespace kernlet::ops
