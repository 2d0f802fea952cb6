#include "runtime/kernel/grid.hpp"

#include "core/extent.hpp"
#include "runtime/device/device_state.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace kernlet::runtime {
namespace {

constexpr std::string_view axes = "xyz";
// Thread ids are 32-bit in every language.
constexpr std::uint64_t max_threads = std::uint64_t{1} << 32;

/// A group of up to 256 threads that covers `threads` with little waste, and whose rows are whole
/// SIMD groups where the grid is wide enough. Each size takes a compile, so there are few.
Extent pick_group_size(const Grid::Counts& threads, std::uint64_t most, const Limits& limits) {
    const std::uint64_t budget = std::bit_floor(std::min(most, compiler::Form::usual_threads));
    const auto fit = [&](std::size_t axis, std::uint64_t room) {
        return std::clamp<std::uint64_t>(std::bit_ceil<std::uint64_t>(threads[axis]), 1,
                                         std::min(room, limits.max_group_size[axis]));
    };
    if (threads[1] <= 1 && threads[2] <= 1) {
        return {std::min(budget, limits.max_group_size[0]), 1, 1};
    }
    const std::uint64_t row = fit(0, std::min<std::uint64_t>(budget, 32));
    const std::uint64_t y = fit(1, budget / row);
    const std::uint64_t z = fit(2, budget / row / y);
    return {fit(0, budget / y / z), y, z};
}

Extent group_size_of(const KernelState& kernel, const Grid& grid) {
    const Limits& limits = kernel.device->info.environment.limits;
    if (kernel.group_size) {
        if (grid.group_shape &&
            !(kernel.is_msl() &&
              std::ranges::equal(*grid.group_shape, *kernel.group_size,
                                 [](auto a, auto b) { return std::cmp_equal(a, b); }))) {
            kernel.fail("the source fixes the group size at ({}), so a launch cannot set "
                        "it.\nLeave group_size out.",
                        fmt::join(*kernel.group_size, ", "));
        }
        return *kernel.group_size;
    }
    if (!grid.group_shape) {
        if (grid.counts_groups) {
            kernel.fail(
                "MSL leaves the size of a group to the launch.\nPass group_size with groups.");
        }
        return pick_group_size(grid.counts, kernel.max_group_threads, limits);
    }
    Extent size{};
    for (std::size_t axis = 0; axis < 3; ++axis) {
        size[axis] = (*grid.group_shape)[axis];
        if (size[axis] == 0 || size[axis] > limits.max_group_size[axis]) {
            kernel.fail(
                "group_size on {} must be from 1 to {} (max_group_size of {}), but it is {}.",
                axes[axis], limits.max_group_size[axis], kernel.device->id,
                (*grid.group_shape)[axis]);
        }
    }
    if (volume(size) > kernel.max_group_threads) {
        kernel.fail("group_size ({}) has {} threads, but this kernel's max_group_size is {}.\nUse "
                    "smaller groups.",
                    fmt::join(size, ", "), volume(size), kernel.max_group_threads);
    }
    return size;
}

/// A kernel that cannot tell how its threads are grouped takes rows of a few lengths.
void round_group_size(const KernelState& kernel, backend::Launch& launch) {
    Extent size = launch.group_size;
    size[0] = std::bit_ceil(std::max<std::uint64_t>(size[0], size[1] * size[2] == 1 ? 32 : 1));
    if (size != launch.group_size && volume(size) <= kernel.max_group_threads &&
        size[0] <= kernel.device->info.environment.limits.max_group_size[0]) {
        launch.group_size = size;
        launch.groups[0] = (launch.wanted[0] + size[0] - 1) / size[0];
    }
}

} // namespace

void lay_out_grid(const KernelState& kernel, const Grid& grid, backend::Launch& launch) {
    const std::string_view unit = grid.counts_groups ? "groups" : "threads";
    for (const std::int64_t count : grid.counts) {
        if (count < 0) {
            kernel.fail("{} cannot be negative, but it is ({}).", unit,
                        fmt::join(grid.counts, ", "));
        }
    }
    launch.group_size = group_size_of(kernel, grid);
    for (std::size_t axis = 0; axis < 3; ++axis) {
        const std::uint64_t count = grid.counts[axis];
        const std::uint64_t size = launch.group_size[axis];
        const std::uint64_t groups =
            grid.counts_groups || size == 1 ? count : (count + size - 1) / size;
        if (count > max_threads || groups * size > max_threads) {
            kernel.fail("{} {} on {} are over the limit of {} threads on an axis.\nSpread them "
                        "over several axes.",
                        count, unit, axes[axis], max_threads);
        }
        launch.groups[axis] = groups;
        launch.wanted[axis] = grid.counts_groups ? groups * size : count;
    }
    if (!kernel.knows_of_groups && !kernel.group_size && !grid.indirect) {
        round_group_size(kernel, launch);
    }
}

void fit_grid(const KernelState& kernel, const Compiled& compiled, backend::Launch& launch) {
    launch.pipeline = compiled.pipeline.get();
    for (std::size_t axis = 0; axis < 3; ++axis) {
        if (launch.groups[axis] > launch.pipeline->max_groups[axis]) {
            kernel.fail("the launch has {} groups on {}, but max_groups is {} on {}.\nUse larger "
                        "groups, or spread them over several axes.",
                        launch.groups[axis], axes[axis], launch.pipeline->max_groups[axis],
                        kernel.device->id);
        }
        launch.threads[axis] = launch.groups[axis] * launch.group_size[axis];
    }
    launch.group_size = compiled.group_size;
}

} // namespace kernlet::runtime
