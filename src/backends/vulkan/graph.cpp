#include "backends/vulkan/graph.hpp"

#include <variant>

namespace kernlet::backend::vulkan {

RecordedGraph::RecordedGraph(Context& context, std::span<const Command> commands)
    : recorder_(context, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT),
      commands_(commands.begin(), commands.end()) {
    for (const Command& command : commands) {
        std::visit([&](const auto& which) { recorder_.record(which); }, command);
    }
    buffers_ = recorder_.commands().finish();
}

bool RecordedGraph::fits_one_submit(const Pacer& pacer) {
    double& whole = duration().seconds();
    if (pacer.enabled() && whole > Pacer::budget) {
        // If it took far longer than its parts were expected to, they are measured again.
        const bool outdated = ran_whole_ && whole > 2 * Pacer::budget;
        whole = 0;
        for (const Command& command : commands_) {
            double& part =
                std::visit([&](const auto& which) { return pacer.duration_of(which); }, command)
                    .seconds();
            part = outdated ? unmeasured : part;
            whole += part;
        }
    }
    return ran_whole_ = !pacer.enabled() || whole <= Pacer::budget;
}

} // namespace kernlet::backend::vulkan
