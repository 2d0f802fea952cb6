#include "compiler/spirv/layout.hpp"
#include "compiler/spirv/passes/passes.hpp"
#include "core/input_limits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

bool is_thread_variable(const Instruction& each) {
    return each.op == spv::OpVariable &&
           (each[0] == spv::StorageClassFunction || each[0] == spv::StorageClassPrivate);
}

bool has_zero(const Module& module, Id type) {
    const Instruction& declared = module.definition(type);
    const auto part_has_zero = [&](Id part) { return has_zero(module, part); };
    switch (declared.op) {
    case spv::OpTypeTensorLayoutNV:
    case spv::OpTypeTensorViewNV: return false;
    case spv::OpTypePointer: return declared[0] != spv::StorageClassPhysicalStorageBuffer;
    case spv::OpTypeArray: return part_has_zero(declared[0]);
    case spv::OpTypeStruct: return std::ranges::all_of(declared.operands, part_has_zero);
    default: return true;
    }
}

} // namespace

void check_thread_memory(const Module& module, std::uint64_t limit) {
    Layouts layouts(module);
    std::uint64_t bytes = 0;
    const auto count = [&](const Instruction& each) {
        // glslang makes such a variable wherever it indexes a constant.
        const bool is_table =
            each.operands.size() > 1 && module.decoration(each.result, spv::DecorationNonWritable);
        bytes += is_thread_variable(each) && !is_table
                     ? layouts.of(module.pointee_of(each.result)).size
                     : 0;
    };
    std::ranges::for_each(module.globals, count);
    for (const auto& [id, function] : module.functions) {
        std::ranges::for_each(function.code, count);
    }
    if (bytes > limit) {
        throw module.error(fmt::format("a thread's own variables take {} bytes, past the limit of "
                                       "{} KiB. Use a storage buffer.",
                                       bytes, limit >> 10));
    }
}

void zero_variables(Module& module, bool of_group) {
    const auto is_chosen = [&](const Instruction& each) {
        return is_thread_variable(each) ||
               (of_group && each.op == spv::OpVariable && each[0] == spv::StorageClassWorkgroup);
    };
    const auto zero = [&](Instruction& each) {
        if (is_chosen(each) && each.operands.size() == 1 &&
            has_zero(module, module.pointee_of(each.result))) {
            each.operands.emplace_back(module.zero(module.pointee_of(each.result)));
        }
    };
    // A variable must come after its initial value.
    const auto first =
        std::stable_partition(module.globals.begin(), module.globals.end(), std::not_fn(is_chosen));
    std::vector<Instruction> moved(first, module.globals.end());
    module.globals.erase(first, module.globals.end());
    module.index_globals();
    for (Instruction& each : moved) {
        zero(each);
        module.append(std::move(each));
    }
    for (auto& [id, function] : module.functions) {
        std::ranges::for_each(function.code, zero);
    }
}

} // namespace kernlet::compiler::passes
