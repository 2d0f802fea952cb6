#include "backends/vulkan/mesa_nesting.hpp"

#include "compiler/spirv/flow.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::backend::vulkan {
namespace {

using namespace compiler::spirv;

/// The rest is for what the back end puts round a kernel.
constexpr std::size_t most_levels = 75;

/// The driver has no jumps. So what follows a branch that may return, continue or leave a switch
/// goes into another branch, a level deeper.
class Nesting {
  public:
    explicit Nesting(const Module& module) : module_(module) {}

    std::size_t depth_of(Id function) {
        if (!depths_.contains(function)) {
            const Flow flow(module_.functions.at(function));
            depths_[function] = measure(flow, 0, flow.blocks.size()).depth;
        }
        return depths_[function];
    }

  private:
    struct Stretch {
        std::size_t depth = 0;
        /// The farthest block that it jumps to. A break out of a loop does not count.
        std::size_t reach = 0;
        bool returns = false;
    };

    Stretch measure(const Flow& flow, std::size_t position, std::size_t end, bool opened = false) {
        Stretch whole;
        for (std::size_t level = 0; position < end; opened = false) {
            const Instructions block = flow.blocks[position];
            const Instruction* const merge = opened ? nullptr : merge_of(block);
            const std::size_t next = merge ? flow.positions.at((*merge)[0]) : position + 1;
            const Flow::Loop* const loop = flow.innermost[position];
            const auto add = [&](const Stretch& part) {
                whole = {std::max(whole.depth, level + part.depth),
                         std::max(whole.reach, part.reach), whole.returns || part.returns};
            };
            if (merge && merge->op == spv::OpLoopMerge) {
                // Its continue construct runs under a branch of its own.
                const Stretch body = measure(flow, position, next, true);
                add({body.depth + 1, 0, body.returns});
                level += body.returns;
                position = next;
                continue;
            }
            for (const Instruction& each : block) {
                add({each.op == spv::OpFunctionCall ? depth_of(each[0]) : 0, 0,
                     each.op == spv::OpReturn || each.op == spv::OpReturnValue});
            }
            std::set<std::size_t> starts{next};
            bool skips = false;
            for (const std::size_t target : flow.targets_of(position)) {
                if (target > position && target < next) {
                    starts.insert(target);
                } else if (!loop || target < loop->end) {
                    add({0, target});
                    skips |= merge && target > next;
                }
            }
            for (auto start = starts.begin(); *start != next; ++start) {
                const Stretch arm = measure(flow, *start, *std::next(start));
                add({arm.depth + 1, arm.reach, arm.returns});
                const bool leaves = arm.reach > next || (arm.returns && !loop);
                // The cases of a switch are branches in a row.
                level += leaves && block.back().op == spv::OpSwitch;
                skips |= leaves && block.back().op != spv::OpSwitch;
            }
            level += skips || (!merge && block.back().op == spv::OpBranchConditional);
            add({});
            position = next;
        }
        return whole;
    }

    const Module& module_;
    std::unordered_map<Id, std::size_t> depths_;
};

} // namespace

void refuse_deep_nesting(const Module& module) {
    if (const std::size_t depth = Nesting(module).depth_of(module.entry()); depth > most_levels) {
        throw module.error(fmt::format(
            "the shader is nested {} deep, but Mesa's software driver runs only {} levels rightly. "
            "Each 'else if' is a level, and so is each branch that returns or continues. Use a "
            "switch whose cases break, or the device \"cpu\"",
            depth, most_levels));
    }
}

} // namespace kernlet::backend::vulkan
