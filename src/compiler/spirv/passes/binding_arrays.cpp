#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/capabilities.hpp"
#include "compiler/spirv/passes/passes.hpp"
#include "compiler/spirv/passes/reports.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// Moves each use of an element into a function of its own, which has a case for each element.
/// There the way from the variable to the use is made again.
class Splitter {
  public:
    Splitter(Module& module, const Checks& checks) : module_(module), checks_(checks) {}

    void add_array(Id variable, const std::vector<Binding>& bindings, std::uint32_t position) {
        Array& array = arrays_[variable] = {bindings[position].name};
        const Id type = module_.part_of(module_.pointee_of(variable), 0);
        for (const Binding& each : bindings) {
            if (!each.element || each.element->array != position) {
                continue;
            }
            Id& element = array.elements.emplace_back();
            if (each.used) {
                element = module_.add_variable(module_.storage_of(variable), type);
                module_.copy_decorations(variable, element);
                module_.decorate(element, spv::DecorationDescriptorSet, {literal(each.group)});
                module_.decorate(element, spv::DecorationBinding, {literal(each.index)});
                module_.set_name(element, each.name);
            }
        }
    }

    void run() {
        // This also comes to the new functions, which may still use a second array.
        rewrite(module_, [&](Builder& code, Instruction& each) { visit(code, each); });
        std::erase_if(module_.globals,
                      [&](const Instruction& each) { return arrays_.contains(each.result); });
        module_.index_globals();
    }

  private:
    struct Array {
        std::string name;
        /// 0 for one that the launch leaves out.
        std::vector<Id> elements{};
    };

    /// Whether it only makes a pointer, a texture or a sampler.
    bool is_step(const Instruction& each) const {
        return is_access_chain(each.op) || each.op == spv::OpImageTexelPointer ||
               (each.op == spv::OpCopyObject &&
                module_.definition(each.type).op == spv::OpTypePointer) ||
               ((each.op == spv::OpLoad || each.op == spv::OpCopyObject ||
                 each.op == spv::OpSampledImage || each.op == spv::OpImage) &&
                is_handle(each.type));
    }

    bool is_handle(Id type) const {
        const spv::Op op = module_.definition(type).op;
        return op >= spv::OpTypeImage && op <= spv::OpTypeSampledImage;
    }

    /// The first access chain into an array that the instruction depends on, or null.
    const Instruction* chain_under(const Instruction& each) const {
        for (const Operand& operand : each.operands) {
            if (operand.is_id && arrays_.contains(operand)) {
                if (!is_access_chain(each.op) || each.operands.size() < 2) {
                    throw module_.error(
                        fmt::format("the array of bindings '{}' can only be indexed, "
                                    "not passed or copied as a whole",
                                    arrays_.at(operand).name));
                }
                return &each;
            }
            if (operand.is_id && steps_.contains(operand)) {
                if (const Instruction* chain = chain_under(steps_.at(operand))) {
                    return chain;
                }
            }
        }
        return nullptr;
    }

    void visit(Builder& code, Instruction& each) {
        const Instruction* chain = chain_under(each);
        if (is_step(each) && (chain || is_handle(each.type))) {
            steps_[each.result] = each;
        }
        if (!chain) {
            code.keep(std::move(each));
        } else if (!is_step(each)) {
            replace(code, each, *chain);
        }
    }

    /// The values of its own function that an instruction and its steps need.
    void find_inputs(const Instruction& each, std::vector<Id>& inputs) const {
        const auto add = [&](Id id) {
            if (steps_.contains(id)) {
                find_inputs(steps_.at(id), inputs);
            } else if (id != 0 && !module_.global(id) && !module_.functions.contains(id) &&
                       std::ranges::count(inputs, id) == 0) {
                inputs.push_back(id);
            }
        };
        for (const Operand& operand : each.operands) {
            add(operand.is_id ? operand.word : 0);
        }
    }

    void replace(Builder& code, const Instruction& use, const Instruction& chain) {
        const Array& array = arrays_.at(chain[0]);
        const Id nothing = module_.type(spv::OpTypeVoid), type = use.type != 0 ? use.type : nothing;
        if (use.op == spv::OpPhi || use.op == spv::OpReturnValue || is_handle(type) ||
            module_.definition(type).op == spv::OpTypePointer ||
            (use.op == spv::OpStore && steps_.contains(use[1]))) {
            throw module_.error(fmt::format("an element of '{}' is kept in a variable or chosen by "
                                            "a branch. Choose its index instead.",
                                            array.name));
        }
        std::vector<Id> inputs;
        find_inputs(use, inputs);
        Operands types, arguments{module_.new_id(type)};
        for (const Id input : inputs) {
            types.emplace_back(module_.type_of(input));
            arguments.emplace_back(input);
        }
        define_function(module_, arguments[0], type, types,
                        [&](Builder& body, const std::vector<Id>& given) {
                            body.line = use.line;
                            Copies copies;
                            for (std::size_t i = 0; i < inputs.size(); ++i) {
                                copies[inputs[i]] = given[i];
                            }
                            write_cases(body, use, chain, copies);
                            return type == nothing ? 0 : module_.zero(type);
                        });
        code.keep({spv::OpFunctionCall, type, use.result != 0 ? use.result : module_.new_id(type),
                   arguments, use.line});
    }

    using Copies = std::unordered_map<Id, Id>;

    void write_cases(Builder& code, const Instruction& use, const Instruction& chain,
                     const Copies& inputs) {
        const Array& array = arrays_.at(chain[0]);
        const auto known = module_.constant_bits(chain[1]);
        const Id given = inputs.contains(chain[1]) ? inputs.at(chain[1]) : chain[1];
        const Id index = module_.definition(module_.type_of(given))[0] == 32
                             ? given
                             : code.uint(spv::OpUConvert, {given});
        const Id outside = module_.new_id(), length = module_.constant(array.elements.size());
        Operands cases{index, outside};
        for (std::uint32_t i = 0; i < array.elements.size(); ++i) {
            if (array.elements[i] != 0 && known.value_or(i) == i) {
                cases.insert(cases.end(), {literal(i), module_.new_id()});
            }
        }
        code.add(spv::OpSelectionMerge, {outside, literal(spv::SelectionControlMaskNone)});
        code.add(spv::OpSwitch, cases);
        for (std::size_t i = 2; i < cases.size(); i += 2) {
            code.label(cases[i + 1]);
            Copies copies = inputs;
            const Id result = copy(code, use, chain, array.elements[cases[i]], copies);
            code.function.head.type == module_.type(spv::OpTypeVoid)
                ? code.add(spv::OpReturn)
                : code.add(spv::OpReturnValue, {result});
        }
        code.label(outside);
        if (checks_.bounds) {
            add_check(code, execution::FaultKind::bounds,
                      code.test(spv::OpUGreaterThanEqual, {index, length}), array.name, index,
                      length);
        }
    }

    /// Makes an instruction again, with `element` for what `chain` picks.
    Id copy(Builder& code, Instruction each, const Instruction& chain, Id element, Copies& copies) {
        if (each.result == chain.result) {
            if (each.operands.size() == 2) {
                return element;
            }
            each.operands.erase(each.operands.begin());
            each.operands[0] = element;
        }
        for (Operand& operand : each.operands) {
            if (operand.is_id && steps_.contains(operand) && !copies.contains(operand)) {
                const Id made = copy(code, steps_.at(operand), chain, element, copies);
                copies[operand] = made;
            }
            operand =
                operand.is_id && copies.contains(operand) ? Operand(copies[operand]) : operand;
        }
        each.result = each.result != 0 ? module_.new_id(each.type) : 0;
        code.keep(each);
        return each.result;
    }

    Module& module_;
    const Checks& checks_;
    std::map<Id, Array> arrays_;
    std::map<Id, Instruction> steps_;
};

} // namespace

void split_binding_arrays(Module& module, const Program& program, const Checks& checks) {
    std::erase_if(module.capabilities, is_for_binding_arrays);
    std::vector<std::pair<Id, std::uint32_t>> arrays;
    for (const Instruction& each : module.globals) {
        const auto index = each.op == spv::OpVariable
                               ? module.decoration(each.result, spv::DecorationBinding)
                               : std::nullopt;
        const auto binding = std::ranges::find_if(program.bindings, [&](const Binding& known) {
            return known.count && known.index == index &&
                   known.group ==
                       module.decoration(each.result, spv::DecorationDescriptorSet).value_or(0);
        });
        if (binding != program.bindings.end()) {
            arrays.emplace_back(each.result, binding - program.bindings.begin());
        }
    }
    if (arrays.empty()) {
        return;
    }
    Splitter splitter(module, checks);
    for (const auto& [variable, position] : arrays) {
        splitter.add_array(variable, program.bindings, position);
    }
    splitter.run();
}

} // namespace kernlet::compiler::passes
