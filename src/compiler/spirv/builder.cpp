#include "compiler/spirv/builder.hpp"

#include <utility>

namespace kernlet::compiler::spirv {

Instruction& Builder::add(spv::Op op, Operands operands) {
    keep({op, 0, 0, std::move(operands), line});
    return function.code.back();
}

Id Builder::value(spv::Op op, Id type, Operands operands) {
    keep({op, type, module.new_id(type), std::move(operands), line});
    return function.code.back().result;
}

Id Builder::begin_if(Id condition) {
    const Id inside = module.new_id(), after = module.new_id();
    add(spv::OpSelectionMerge, {after, literal(spv::SelectionControlMaskNone)});
    add(spv::OpBranchConditional, {condition, inside, after});
    label(inside);
    return after;
}

void Builder::go_on_at(Id block) {
    add(spv::OpBranch, {block});
    label(block);
}

void rewrite(Module& module, Function& function,
             const std::function<void(Builder&, Instruction&)>& visit) {
    Builder builder(module, function);
    for (Instruction& instruction : std::exchange(function.code, {})) {
        builder.line = instruction.line;
        visit(builder, instruction);
    }
}

void rewrite(Module& module, const std::function<void(Builder&, Instruction&)>& visit) {
    for (auto& [id, function] : module.functions) {
        rewrite(module, function, visit);
    }
}

void define_function(Module& module, Id id, Id result, const Operands& parameters,
                     const std::function<Id(Builder&, const std::vector<Id>&)>& body) {
    Operands signature = parameters;
    signature.insert(signature.begin(), result);
    Function& function = module.functions[id];
    function.head = {spv::OpFunction,
                     result,
                     id,
                     {literal(spv::FunctionControlMaskNone),
                      module.type(spv::OpTypeFunction, std::move(signature))}};
    std::vector<Id> given;
    for (const Id type : parameters) {
        function.parameters.push_back(
            {spv::OpFunctionParameter, type, given.emplace_back(module.new_id(type))});
    }
    Builder code(module, function);
    code.label(module.new_id());
    const Id value = body(code, given);
    value != 0 ? code.add(spv::OpReturnValue, {value}) : code.add(spv::OpReturn);
}

Id add_function(Module& module, const Operands& parameters,
                const std::function<void(Builder&)>& body) {
    const Id nothing = module.type(spv::OpTypeVoid), id = module.new_id(nothing);
    define_function(module, id, nothing, parameters, [&](Builder& code, const std::vector<Id>&) {
        body(code);
        return Id{0};
    });
    return id;
}

void before_entry(Module& module, const std::function<void(Builder&)>& prologue) {
    const Id old = module.entry(), id = module.new_id();
    Function& function = module.functions[id];
    function.head = module.functions.at(old).head;
    function.head.result = module.entry_points.front().operands[1].word = id;
    for (Instruction& mode : module.execution_modes) {
        mode.operands[0] = id;
    }
    Builder builder(module, function);
    builder.label(module.new_id());
    prologue(builder);
    builder.value(spv::OpFunctionCall, function.head.type, {old});
    builder.add(spv::OpReturn);
}

} // namespace kernlet::compiler::spirv
