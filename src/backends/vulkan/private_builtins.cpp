#include "backends/vulkan/private_builtins.hpp"

namespace kernlet::backend::vulkan {

using namespace compiler::spirv;

PrivateBuiltins::PrivateBuiltins(Module& module, std::initializer_list<spv::BuiltIn> builtins) {
    for (const Instruction& each : module.globals) {
        for (const spv::BuiltIn which : builtins) {
            if (module.decoration(each.result, spv::DecorationBuiltIn) == which) {
                variables_[each.result] = which;
            }
        }
    }
    std::set<Id> pointers;
    for (const auto& [variable, which] : variables_) {
        module.remove_decorations(variable);
        module.redeclare(variable, spv::StorageClassPrivate, module.pointee_of(variable));
        pointers.insert(variable);
    }
    rewrite(module, [&](Builder& code, Instruction& each) {
        if ((is_access_chain(each.op) || each.op == spv::OpCopyObject) &&
            pointers.contains(each[0])) {
            each.type =
                module.pointer_type(spv::StorageClassPrivate, module.pointee_of(each.result));
            pointers.insert(each.result);
        }
        code.keep(std::move(each));
    });
}

void PrivateBuiltins::store(Builder& code, spv::BuiltIn which, Id vector) const {
    for (const auto& [variable, builtin] : variables_) {
        if (builtin == which) {
            // A module may declare it as signed.
            code.add(spv::OpStore, {variable, code.as(code.module.pointee_of(variable), vector)});
        }
    }
}

} // namespace kernlet::backend::vulkan
