// Blocks, branches and calls.

#include "compiler/debugging.hpp"
#include "compiler/flat/flatten/flattener.hpp"
#include "compiler/spirv/flow.hpp"
#include "core/input_limits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

namespace kernlet::compiler::flat {
namespace {

using spirv::Instructions;

class Inliner {
  public:
    explicit Inliner(Flattener& self) : self_(self), code_(self.code) {
        self.call = [this](Id function, const std::vector<Item>& arguments) {
            const Instruction call{spv::OpFunctionCall,
                                   self_.module.functions.at(function).head.type,
                                   function,
                                   {function},
                                   code_.line};
            if (!inline_call(call, arguments)) {
                throw self_.module.error("a function for the elements of a tile never returns");
            }
            code_.line = call.line;
            return self_.scalars(function);
        };
    }

    /// Says whether the function can return. If so, it has defined the result of `call`.
    bool inline_call(const Instruction& call, const std::vector<Item>& arguments = {}) {
        const spirv::Function& function = self_.module.functions.at(call[0]);
        auto& order = orders_[call[0]];
        if (order.empty()) {
            order = spirv::Flow(function).blocks;
        }
        if ((instructions_ += function.code.size()) > 4 * input_limits::instructions) {
            throw self_.module.error(
                fmt::format("with its calls inlined, the shader is past the limit of {} "
                            "instructions. Make a loop of what repeats.",
                            input_limits::instructions));
        }
        for (std::size_t i = 0; i < function.parameters.size(); ++i) {
            self_.define(function.parameters[i], arguments.at(i));
        }
        const std::uint32_t caller = std::exchange(code_.call, code_.code.calls.size());
        code_.code.calls.push_back({self_.module.name(call[0]), caller, call.line});
        // A debugger should not find it on the line before.
        code_.line = self_.module.name(call[0]) == reporting_function ? 0 : code_.line;

        Frame frame{call, code_.call};
        for (std::size_t position = 0; const Instructions& block : order) {
            frame.blocks[block.front().result] = {block, position++};
        }
        code_.jump(frame.blocks[order.front().front().result].label);
        for (const Instructions& block : order) {
            translate_block(frame, block);
        }
        code_.call = caller;
        if (frame.exit.edges.empty()) {
            return false;
        }
        const Terms result = code_.place(frame.exit);
        self_.define(call, self_.is_large(call.type) ? Item(Spilled{own_memory(call)}) : result);
        return true;
    }

  private:
    struct Switch {
        Id from, otherwise;
        Term selector;
        /// The values of each case that has not been tested, and the way of the threads left over.
        std::map<Id, Terms> cases{};
        Label rest{};
    };
    struct Target {
        Instructions instructions;
        std::size_t position = 0;
        Label label;
        /// The switch that still has to send its threads here.
        std::shared_ptr<Switch> source;
    };
    struct Frame {
        const Instruction& call;
        /// A position in Code::calls.
        std::uint32_t own_call;
        std::unordered_map<Id, Target> blocks;
        Label exit;
    };

    static Instructions phis_of(Instructions block) {
        const auto end = std::find_if(block.begin() + 1, block.end(), [](const Instruction& each) {
            return each.op != spv::OpPhi;
        });
        return {block.begin() + 1, end};
    }

    Pointer own_memory(const Instruction& each) { return self_.temporary(each.result, each.type); }
    /// Edges write a large phi's value here, since they may read its last one too.
    Pointer inbox(const Instruction& phi) {
        return self_.temporary(phi.result + (1ULL << 32), phi.type);
    }

    void translate_block(Frame& frame, Instructions block) {
        Target& target = frame.blocks[block.front().result];
        if (target.source) {
            test_cases(frame, *target.source, block.front().result);
        }
        Label& label = target.label;
        if (label.edges.empty()) {
            return;
        }
        if (const auto inlined = self_.module.call_of_block.find(block.front().result);
            !self_.module.call_of_block.empty()) {
            code_.call =
                inlined == self_.module.call_of_block.end() ? frame.own_call : inlined->second;
        }
        const bool is_header = block.end()[-2].op == spv::OpLoopMerge;
        const Terms passed = is_header ? code_.place_header(label) : code_.place(label);
        auto next = passed.begin();
        const Instructions phis = phis_of(block);
        for (const Instruction& phi : phis) {
            if (self_.is_large(phi.type)) {
                self_.store(own_memory(phi), Spilled{inbox(phi)}, code_.boolean(true));
                self_.define(phi, Spilled{own_memory(phi)});
            } else {
                const auto first = std::exchange(next, next + self_.layouts.of(phi.type).scalars);
                self_.define(phi, Terms(first, next));
            }
        }
        for (const Instruction& each : block.subspan(1 + phis.size())) {
            code_.line = each.line != 0 ? each.line : code_.line;
            if (&each == &block.back()) {
                translate_branch(frame, block.front().result, each);
            } else if (each.op == spv::OpFunctionCall) {
                std::vector<Item> arguments;
                for (const Id argument : std::span(each.operands).subspan(1)) {
                    arguments.push_back(self_.item(argument));
                }
                if (!inline_call(each, arguments)) {
                    return;
                }
            } else if (each.op != spv::OpSelectionMerge && each.op != spv::OpLoopMerge) {
                self_.translate(each);
            }
        }
    }

    /// What the edge between two blocks passes.
    Terms arguments(Frame& frame, Id from, Id to) {
        Terms passed;
        for (const Instruction& phi : phis_of(frame.blocks.at(to).instructions)) {
            std::size_t i = 0;
            while (phi[i + 1] != from) {
                i += 2;
            }
            if (self_.is_large(phi.type)) {
                self_.store(inbox(phi), self_.item(phi[i]), code_.boolean(true));
            } else {
                std::ranges::copy(self_.scalars(phi[i]), std::back_inserter(passed));
            }
        }
        return passed;
    }

    void translate_branch(Frame& frame, Id from, const Instruction& each) {
        const auto label = [&](Id to) -> Label& { return frame.blocks.at(to).label; };
        switch (each.op) {
        case spv::OpBranch: return code_.jump(label(each[0]), arguments(frame, from, each[0]));
        case spv::OpBranchConditional: {
            const Terms if_true = arguments(frame, from, each[1]);
            return code_.branch(self_.scalar(each[0]), label(each[1]), if_true, label(each[2]),
                                arguments(frame, from, each[2]));
        }
        case spv::OpSwitch: return translate_switch(frame, from, each);
        case spv::OpReturnValue:
            if (!self_.is_large(frame.call.type)) {
                return code_.jump(frame.exit, self_.scalars(each[0]));
            }
            self_.store(own_memory(frame.call), self_.item(each[0]), code_.boolean(true));
            return code_.jump(frame.exit);
        case spv::OpReturn:
        case spv::OpUnreachable:
            return code_.jump(frame.exit, self_.is_large(frame.call.type)
                                              ? Terms()
                                              : self_.zeros(frame.call.type));
        default: throw self_.unsupported(each);
        }
    }

    /// Each case is tested just before its code. If all tests came first, lanes on cpu would wait
    /// for every case at once, and their analysis would grow with the square of the cases.
    void translate_switch(Frame& frame, Id from, const Instruction& each) {
        const auto state = std::make_shared<Switch>(Switch{from, each[1], self_.scalar(each[0])});
        const Number number = self_.number_in(each[0]);
        const std::size_t words = number.bits == 64 ? 2 : 1;
        std::set<Id> targets{each[1]};
        for (std::size_t i = 2; i < each.operands.size(); i += words + 1) {
            const std::uint64_t bits =
                each[i] | (words == 2 ? std::uint64_t(each[i + 1]) << 32 : 0);
            state->cases[each[i + words]].push_back(
                number.narrow(code_.constant(state->selector.type(), bits)));
            targets.insert(each[i + words]);
        }
        state->cases.erase(each[1]);
        code_.jump(state->rest);
        if (state->cases.empty()) {
            return test_cases(frame, *state, each[1]);
        }
        const std::size_t merge = frame.blocks.at((&each)[-1][0]).position;
        for (const Id id : targets) {
            if (Target& target = frame.blocks.at(id); target.position < merge) {
                target.source = state;
            } else if (id != each[1]) {
                test_cases(frame, *state, id);
            }
        }
    }

    /// Sends on the threads that belong to `target`. The default gets its own after the last test.
    void test_cases(Frame& frame, Switch& state, Id target) {
        const bool all = target == state.otherwise;
        while (!state.rest.edges.empty() && !state.cases.empty() &&
               (all || state.cases.contains(target))) {
            const auto tested = state.cases.extract(all ? state.cases.begin()->first : target);
            code_.place(state.rest);
            Term chosen = code_.boolean(false);
            for (const Term& value : tested.mapped()) {
                chosen = chosen | equal(state.selector, value);
            }
            code_.branch(chosen, frame.blocks.at(tested.key()).label,
                         arguments(frame, state.from, tested.key()), state.rest, {});
        }
        if (!state.rest.edges.empty() && state.cases.empty()) {
            code_.place(state.rest);
            code_.jump(frame.blocks.at(state.otherwise).label,
                       arguments(frame, state.from, state.otherwise));
        }
    }

    Flattener& self_;
    Builder& code_;
    std::unordered_map<Id, std::vector<Instructions>> orders_;
    std::size_t instructions_ = 0;
};

} // namespace

Code flatten(const spirv::Module& module, const Program& program, Target target,
             const Checks& checks) {
    Code code({.calls = {{program.entry}},
               .keeps_calls = checks.any(),
               .group_size = program.group_size.value_or(Extent{})});
    for (const auto& [function, caller, line] : module.inlined_calls) {
        code.calls.push_back({function, caller, line});
    }
    Flattener flattener(module, code);
    flattener.group_size = code.group_size;
    flattener.target = target;
    flattener.language = program.language;
    flattener.marks_barriers = checks.race;
    flattener.marks_unwritten = checks.uninitialized && !zeroes_variables(program.language);
    flattener.declare_globals(program);
    const Id nothing = module.functions.at(module.entry()).head.type;
    Inliner(flattener).inline_call({spv::OpFunctionCall, nothing, 0, {module.entry()}});
    return code;
}

} // namespace kernlet::compiler::flat
