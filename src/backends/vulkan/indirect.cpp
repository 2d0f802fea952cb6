#include "backends/vulkan/indirect.hpp"

#include "backends/vulkan/launch_block.hpp"
#include "compiler/translate.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <atomic>

namespace kernlet::backend::vulkan {
namespace {

constexpr const char* planner_source = R"(
struct LaunchBlock { base: vec3u, folded: u32, groups: vec3u, first_count: u32, dispatch: vec3u }

@group(0) @binding(0) var<storage, read> counts: array<u32>;
@group(0) @binding(1) var<storage, read_write> block: LaunchBlock;
@group(0) @binding(2) var<storage, read_write> overflow: u32;

@compute @workgroup_size(1)
fn plan() {
    let at = block.first_count;
    let groups = vec3u(counts[at], counts[at + 1], counts[at + 2]);
    block.groups = groups;
    block.folded = 0;
    block.dispatch = vec3u(0);
    if any(groups == vec3u(0)) {
        return;
    }
    if all(groups <= limit) {
        block.dispatch = groups;
    } else if groups.x <= 0xffffffffu / groups.y / groups.z {
        let total = groups.x * groups.y * groups.z;
        let rows = (total - 1) / fold_width + 1;
        block.folded = total;
        block.dispatch = vec3u(fold_width, min(rows, fold_width), (rows - 1) / fold_width + 1);
    } else {
        overflow = 1;
    }
}
)";

std::atomic_ref<std::uint32_t> flag_in(const Memory& memory) {
    return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(memory.host));
}

} // namespace

const IndirectPlanner::Parts& IndirectPlanner::parts() {
    return parts_.get([&] {
        const std::string source =
            fmt::format("const limit = vec3u({});\nconst fold_width = {}u;{}",
                        fmt::join(device_.has.limits().maxComputeWorkGroupCount, ", "), fold_width,
                        planner_source);
        std::string binary;
        Parts made{std::make_unique<ComputePipeline>(
                       device_, compiler::translate(source, {}, device_.environment), binary),
                   std::make_unique<BufferMemory>(device_, 256, Placement::host)};
        flag_in(*made.overflow) = 0;
        return made;
    });
}

void IndirectPlanner::check_finished() const {
    const Parts* made = parts_.peek();
    if (made && flag_in(*made->overflow)) {
        throw DeviceError(
            fmt::format("An indirect launch did not run: it asked for 2^32 groups or more, with an "
                        "axis past this driver's limit of {}. Later results cannot be trusted. "
                        "Check the buffer passed as `groups`.",
                        fmt::join(device_.has.limits().maxComputeWorkGroupCount, " x ")));
    }
}

} // namespace kernlet::backend::vulkan
