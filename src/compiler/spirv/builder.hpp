#pragma once

#include "compiler/spirv/module.hpp"

#include <functional>

namespace kernlet::compiler::spirv {

/// Appends instructions to a function.
class Builder {
  public:
    Builder(Module& module, Function& function) : module(module), function(function) {}

    /// An instruction with no result. The reference holds until the next is added.
    Instruction& add(spv::Op op, Operands operands = {});
    Id value(spv::Op op, Id type, Operands operands);
    void keep(Instruction instruction) { function.code.push_back(std::move(instruction)); }
    void label(Id block) { keep({spv::OpLabel, 0, block}); }

    Id uint(spv::Op op, Operands operands) {
        return value(op, module.uint_type(), std::move(operands));
    }
    Id test(spv::Op op, Operands operands) {
        return value(op, module.bool_type(), std::move(operands));
    }
    /// The conjunction of two guards, either of which may be 0.
    Id both(Id a, Id b) { return a && b ? test(spv::OpLogicalAnd, {a, b}) : a | b; }
    Id load(Id pointer) { return value(spv::OpLoad, module.pointee_of(pointer), {pointer}); }
    /// The bits of `id` as a `type` of the same size.
    Id as(Id type, Id id) {
        return module.type_of(id) == type ? id : value(spv::OpBitcast, type, {id});
    }
    /// A built-in value as a `type`, whatever sign the module declares it with.
    Id load_builtin(spv::BuiltIn which, Id type) {
        return as(type, load(module.builtin(which, type)));
    }
    /// Opens `if (condition) {`, and gives the label that follows the closing brace.
    Id begin_if(Id condition);
    /// Ends this block with a branch to a new one.
    void go_on_at(Id block);

    Module& module;
    Function& function;
    /// Given to each new instruction.
    std::uint32_t line = 0;
};

/// Empties a function, and hands each of its instructions to `visit`, which keeps or replaces it.
void rewrite(Module& module, Function& function,
             const std::function<void(Builder&, Instruction&)>& visit);
/// The same for every function.
void rewrite(Module& module, const std::function<void(Builder&, Instruction&)>& visit);

/// `result` and `parameters` are types. `body` gets the parameters, and gives the result or 0.
void define_function(Module& module, Id id, Id result, const Operands& parameters,
                     const std::function<Id(Builder&, const std::vector<Id>&)>& body);
/// The same for a new one that gives nothing.
Id add_function(Module& module, const Operands& parameters,
                const std::function<void(Builder&)>& body);

/// Makes a new entry function, which does what `prologue` writes and then calls the old one.
void before_entry(Module& module, const std::function<void(Builder&)>& prologue);

} // namespace kernlet::compiler::spirv
