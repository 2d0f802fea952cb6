#include "backends/vulkan/spirv_images.hpp"

#include <set>
#include <utility>

namespace kernlet::backend::vulkan {

void mend_size_queries(SpirvModule& module) {
    // Their types first, and then their values.
    std::set<Id> storage_images;
    for (const auto& [op, operands] : module.globals) {
        if (op == spv::OpTypeImage && operands[6] == 2) {
            storage_images.insert(operands[0]);
        }
    }
    for (auto& [op, operands] : module.functions) {
        if ((op == spv::OpLoad || op == spv::OpFunctionParameter) &&
            storage_images.contains(operands[0])) {
            storage_images.insert(operands[1]);
        } else if (op == spv::OpImageQuerySizeLod && storage_images.contains(operands[2])) {
            op = spv::OpImageQuerySize;
            operands.pop_back();
        }
    }
}

void hoist_size_queries(SpirvModule& module) {
    std::set<Id> zeros;
    for (const auto& [op, operands] : module.globals) {
        if (op == spv::OpConstant && operands[2] == 0) {
            zeros.insert(operands[1]);
        }
    }

    // What the function's first block loads or is given, and where that block's end now lies.
    std::set<Id> early;
    std::size_t end = 0;
    for (Instruction& instruction : std::exchange(module.functions, {})) {
        const auto& [op, operands] = instruction;
        std::size_t place = module.functions.size();
        if (op == spv::OpFunction) {
            early.clear();
            end = 0;
        } else if (end == 0) {
            if (op == spv::OpLoad || op == spv::OpFunctionParameter) {
                early.insert(operands[1]);
            } else if (op == spv::OpBranch || op == spv::OpSelectionMerge) {
                end = place;
            } else if (op == spv::OpLabel && module.functions.back().op != spv::OpFunction &&
                       module.functions.back().op != spv::OpFunctionParameter) {
                // The first block ended in some other way.
                early.clear();
                end = place;
            }
        } else if ((op == spv::OpImageQueryLevels || op == spv::OpImageQuerySize ||
                    (op == spv::OpImageQuerySizeLod && zeros.contains(operands[3]))) &&
                   early.contains(operands[2])) {
            place = end++;
        }
        module.functions.insert(module.functions.begin() + place, std::move(instruction));
    }
}

} // namespace kernlet::backend::vulkan
