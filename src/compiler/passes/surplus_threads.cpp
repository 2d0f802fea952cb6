#include "compiler/passes/passes.hpp"
#include "compiler/spirv/builder.hpp"

#include <utility>

namespace kernlet::shader::passes {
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
    const bool through_pointer = each.op == spv::OpStore || each.op == spv::OpCopyMemory ||
                                 each.op == spv::OpCooperativeMatrixStoreKHR ||
                                 (is_atomic(each.op) && each.op != spv::OpAtomicLoad);
    if (!through_pointer) {
        return each.op == spv::OpImageWrite;
    }
    const auto storage = module.storage_of(each[0]);
    if (each.op == spv::OpCooperativeMatrixStoreKHR && storage != spv::StorageClassWorkgroup) {
        throw module.error("exact cannot hold for a store of a cooperative matrix, which all the "
                           "threads of a subgroup make together");
    }
    return storage == spv::StorageClassStorageBuffer || storage == spv::StorageClassUniform ||
           storage == spv::StorageClassImage;
}

} // namespace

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

void silence_surplus_threads(Module& module) {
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

} // namespace kernlet::shader::passes
