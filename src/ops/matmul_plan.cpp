#include "ops/matmul_plan.hpp"

#include "ops/common.hpp"

namespace kernlet::ops {
namespace {

/// A result with fewer rows or columns than this gets no tiles.
constexpr std::size_t thin = 8;

/// Short runs along k round less, and stay within the count of rounds at which software Vulkan
/// stops a loop. The rows of b that a run takes must also fit one binding.
std::size_t run_for(const Device& device, std::size_t n, std::size_t lanes) {
    return std::clamp<std::size_t>(window_size(device) / n, 1, 4096 * lanes);
}

std::int64_t groups_for(std::size_t count, std::size_t each) {
    return static_cast<std::int64_t>(divide_up(count, each));
}

MatmulPlan plan_thin(const Device& device, std::size_t elements, std::size_t k, std::size_t n) {
    const bool shared = k >= 64 && device.backend() != "cpu";
    const bool along_k = shared && n < thin;
    std::size_t lanes = shared ? 32 : 1;
    if (along_k && k >= 4096) {
        lanes = 256;
    }
    const Defines defines{{"LANES", std::to_string(lanes)},
                          {"ALONG_K", along_k ? "true" : "false"}};
    return {builtin(device, "matmul_thin.wgsl", "matmul_thin", defines),
            groups(groups_for(elements, 256 / lanes)), run_for(device, n, lanes)};
}

/// See matmul.wgsl.
struct Tile {
    std::size_t down, across, row_quads, column_quads, depth;
};

Tile tile_for(const Device& device, std::size_t matrices, std::size_t m, std::size_t n) {
    constexpr Tile small{4, 8, 1, 1, 8};
    constexpr Tile large{8, 16, 4, 2, 8};
    // Large tiles do more for each load, but a small result has too few of them to fill a device.
    const std::size_t side = device.backend() == "cpu" ? 512 : 1100;
    return std::min(m, n) < 64 || matrices * m * n < side * side ? small : large;
}

} // namespace

MatmulPlan plan_matmul(const Device& device, std::size_t matrices, std::size_t m, std::size_t k,
                       std::size_t n) {
    if (std::min(m, n) < thin) {
        return plan_thin(device, matrices * m * n, k, n);
    }
    const Tile tile = tile_for(device, matrices, m, n);
    Defines defines{{"DOWN", std::to_string(tile.down)},
                    {"ACROSS", std::to_string(tile.across)},
                    {"ROW_QUADS", std::to_string(tile.row_quads)},
                    {"COLUMN_QUADS", std::to_string(tile.column_quads)},
                    {"DEPTH", std::to_string(tile.depth)}};
    const std::size_t run = run_for(device, n, 1);
    if (k % 4 == 0 && n % 4 == 0 && run % 4 == 0) {
        defines.emplace("QUADS", "1");
    }
    return {builtin(device, "matmul.wgsl", "matmul", defines),
            groups(groups_for(n, tile.across * tile.column_quads * 4),
                   groups_for(m, tile.down * tile.row_quads * 4), groups_for(matrices, 1)),
            run};
}

} // namespace kernlet::ops
