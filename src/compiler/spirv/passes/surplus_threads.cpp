#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/matrix_type.hpp"
#include "compiler/spirv/passes/passes.hpp"

#include <algorithm>
#include <utility>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

// Names that no shading language can spell.
constexpr std::string_view last_name = "kernlet.last_wanted", wanted_name = "kernlet.is_wanted";

Id variable_named(const Module& module, std::string_view name) {
    for (const Instruction& each : module.globals) {
        if (each.op == spv::OpVariable && module.name(each.result) == name) {
            return each.result;
        }
    }
    return 0;
}

bool writes_outside_the_group(const Module& module, const Instruction& each) {
    const bool stores_matrix = each.op == spv::OpCooperativeMatrixStoreKHR ||
                               each.op == spv::OpCooperativeMatrixStoreTensorNV;
    const bool through_pointer = each.op == spv::OpStore || each.op == spv::OpCopyMemory ||
                                 stores_matrix ||
                                 (is_atomic(each.op) && each.op != spv::OpAtomicLoad);
    if (!through_pointer) {
        return each.op == spv::OpImageWrite;
    }
    const auto storage = module.storage_of(each[0]);
    if (stores_matrix && storage != spv::StorageClassWorkgroup) {
        throw module.error("exact cannot hold for a store of a cooperative matrix, which all the "
                           "threads that hold it make together");
    }
    return storage == spv::StorageClassStorageBuffer || storage == spv::StorageClassUniform ||
           storage == spv::StorageClassImage || storage == spv::StorageClassPhysicalStorageBuffer;
}

/// Whether threads can tell that others of their group have run.
bool cooperates(const Module& module) {
    const auto is_joint = [](const Instruction& each) {
        return each.op == spv::OpControlBarrier || is_matrix_transfer(each.op) ||
               (each.op >= spv::OpGroupNonUniformElect &&
                each.op <= spv::OpGroupNonUniformQuadSwap);
    };
    return !module.tile_layouts.empty() ||
           std::ranges::any_of(module.globals,
                               [](const Instruction& each) {
                                   return each.op == spv::OpVariable &&
                                          each[0] == spv::StorageClassWorkgroup;
                               }) ||
           std::ranges::any_of(module.functions, [&](const auto& each) {
               return std::ranges::any_of(each.second.code, is_joint);
           });
}

/// WGSL loads each parameter of the entry point, and builds each struct of them, used or not.
bool reads_more_than_global_id(const Module& module, const Function& function) {
    // The values that hold another built-in value, with the members that do if they are structs.
    std::unordered_map<Id, std::set<std::uint32_t>> holders;
    const auto holds = [&](const Operand& operand) {
        const auto which = module.decoration(operand, spv::DecorationBuiltIn);
        return operand.is_id &&
               (holders.contains(operand) || (which && which != spv::BuiltInGlobalInvocationId &&
                                              which != spv::BuiltInWorkgroupSize));
    };
    for (const Instruction& each : function.code) {
        for (std::uint32_t i = 0; i < each.operands.size(); ++i) {
            if (!holds(each.operands[i])) {
                continue;
            }
            const std::set<std::uint32_t>& members = holders[each[i]];
            if (each.op == spv::OpLoad) {
                holders[each.result];
            } else if (each.op == spv::OpCompositeConstruct &&
                       module.definition(each.type).op == spv::OpTypeStruct) {
                holders[each.result].insert(i);
            } else if (each.op != spv::OpCompositeExtract || members.empty() ||
                       members.contains(each[1])) {
                return true;
            }
        }
    }
    return false;
}

/// Only along an axis on which a group has several threads can some be surplus.
void end_surplus_threads(Module& module, const Extent& group_size) {
    before_entry(module, [&](Builder& code) {
        const Id last = code.load(last_wanted_thread(module));
        const Id own = code.load_builtin(spv::BuiltInGlobalInvocationId, module.type_of(last));
        Id wanted = 0;
        for (std::uint32_t axis = 0; axis < 3; ++axis) {
            const auto part = [&](Id of) {
                return code.uint(spv::OpCompositeExtract, {of, literal(axis)});
            };
            if (group_size[axis] > 1) {
                wanted =
                    code.both(wanted, code.test(spv::OpULessThanEqual, {part(own), part(last)}));
            }
        }
        const Id after = code.begin_if(code.test(spv::OpLogicalNot, {wanted}));
        code.add(spv::OpReturn);
        code.label(after);
    });
}

} // namespace

bool knows_of_groups(const Module& module) {
    return cooperates(module) || std::ranges::any_of(module.functions, [&](const auto& each) {
               return reads_more_than_global_id(module, each.second);
           });
}

Id find_last_wanted_thread(const Module& module) { return variable_named(module, last_name); }

Id last_wanted_thread(Module& module) {
    if (const Id known = find_last_wanted_thread(module)) {
        return known;
    }
    const Id type = module.vector_type(module.uint_type(), 3), most = module.constant(~0U);
    const Id variable = module.add_variable(
        spv::StorageClassPrivate, type,
        module.find_or_declare(spv::OpConstantComposite, type, {most, most, most}));
    module.set_name(variable, last_name);
    return variable;
}

Id is_wanted_thread(Module& module) {
    if (const Id known = variable_named(module, wanted_name)) {
        return known;
    }
    const Id wanted = module.add_variable(spv::StorageClassPrivate, module.bool_type());
    module.set_name(wanted, wanted_name);
    before_entry(module, [&](Builder& code) {
        const Id last = code.load(last_wanted_thread(module));
        const Id own = code.load_builtin(spv::BuiltInGlobalInvocationId, module.type_of(last));
        const Id within = code.value(spv::OpULessThanEqual,
                                     module.vector_type(module.bool_type(), 3), {own, last});
        code.add(spv::OpStore, {wanted, code.test(spv::OpAll, {within})});
    });
    return wanted;
}

void silence_surplus_threads(Module& module, const Extent& group_size) {
    // A thread whose writes are dropped might never leave a loop that waits for them.
    if (!cooperates(module)) {
        return end_surplus_threads(module, group_size);
    }
    const Id variable = is_wanted_thread(module);
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (!writes_outside_the_group(module, each)) {
            return code.keep(std::move(each));
        }
        const Id wanted = code.load(variable);
        each.guard = code.both(each.guard, wanted);
        if (each.op != spv::OpAtomicCompareExchange) {
            return code.keep(std::move(each));
        }
        // It must seem to have succeeded, or a loop around it would never end.
        const Id result = std::exchange(each.result, module.new_id(each.type));
        code.keep(each);
        code.keep({spv::OpSelect, each.type, result, {wanted, each.result, each[5]}, each.line});
    });
}

} // namespace kernlet::compiler::passes
