// Calls, blocks and branches.

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "compiler/read/llvm/importer.hpp"
#include "compiler/read/source/source_text.hpp"
#include "core/input_limits.hpp"

namespace kernlet::compiler::llvm {

namespace {

bool takes(const Global& callee, const Instruction& call) {
    const auto kinds = [](const Type* type) { return std::pair(type->kind, type->bits); };
    std::vector<const Type*> types{call.type};
    std::ranges::transform(std::span(call.operands).subspan(1), std::back_inserter(types),
                           &Operand::type);
    return callee.function &&
           std::ranges::equal(callee.function->signature, types, {}, kinds, kinds);
}

} // namespace

std::pair<std::string_view, std::string_view> name_in(std::string_view symbol) {
    std::string_view name = symbol, scope;
    // The names of a nested one follow each other, each after its length.
    if (symbol.starts_with("_Z")) {
        symbol.remove_prefix(std::min(symbol.find_first_of("123456789"), symbol.size()));
        while (!symbol.empty() && is_digit(symbol[0])) {
            std::size_t length = 0;
            for (; is_digit(symbol[0]); symbol.remove_prefix(1)) {
                length = 10 * length + (symbol[0] - '0');
            }
            scope = std::exchange(name, symbol.substr(0, length));
            symbol.remove_prefix(name.size());
        }
    }
    return {name, scope};
}

Value Importer::call(const Global& callee, std::vector<Value> arguments, const Instruction* site) {
    const Function& function = callee.function.value();
    if (++depth > input_limits::call_depth) {
        refuse(fmt::format("calls are nested deeper than the limit of {}. Recursion must end at "
                           "compile time, so make a loop of it.",
                           input_limits::call_depth));
    }
    Frame frame{function, std::move(arguments), state.size()};
    frame.slots.resize(function.slots);
    frame.waiting.resize(function.blocks.size() + 1);
    for (const Variable& variable : function.variables) {
        std::uint32_t& region = variable_regions_[{&variable, stack.size()}];
        if (region == 0) {
            region = add_region({.kind = Region::Kind::thread,
                                 .name = variable.name,
                                 .size = variable.type->size,
                                 .type = variable.type,
                                 .position = std::uint32_t(stack.size())});
        }
        frame.slots[variable.slot] = regions[region].start;
        stack.push_back(region);
        const bool is_checked =
            checks.uninitialized && !function.name.empty() && !variable.name.empty();
        state.push_back(is_checked ? unwritten_object(variable) : nullptr);
    }
    const std::uint32_t line = draft.line, caller = draft.call;
    const std::uint64_t outer_path = path;
    path = (path ^ std::bit_cast<std::uintptr_t>(site)) * 0x9e3779b97f4a7c15 + (path >> 32);
    if (!function.name.empty() && checks.any() && environment.target == Target::cpu) {
        module.inlined_calls.push_back({caller == 0 ? program.entry : function.name, caller, line});
        draft.call = module.inlined_calls.size();
    }

    frame.waiting[0].push_back({{draft.current}, std::move(state)});
    run_blocks(frame, 0, function.blocks.size() - 1);

    stack.resize(frame.base);
    for (Edge& edge : frame.waiting.back()) {
        edge.state.resize(frame.base);
    }
    path = outer_path;
    --depth;
    draft.line = line;
    draft.call = caller;
    // Where no thread returns, nothing more is written.
    if (frame.waiting.back().empty()) {
        draft.current = none;
        return {};
    }
    const Cells result = join(std::move(frame.waiting.back()));
    return result.empty() ? Value() : from_cells(*site->type, result);
}

Value Importer::run_call(const Instruction& each, const Frame& frame) {
    const Value target = value_of(each.operands[0], &frame);
    std::set<std::uint32_t> callees = target.pointer->regions();
    std::erase_if(callees, [&](std::uint32_t id) {
        const Region& region = regions[id];
        return region.kind != Region::Kind::function ||
               (target.pointer->which != 0 && !takes(*region.global, each));
    });
    if (callees.empty()) {
        refuse("this pointer leads to no function");
    }
    if (callees.size() == 1) {
        return run_call(each, frame, *regions[*callees.begin()].global);
    }
    // Each function that it may lead to gets a branch.
    std::vector<Edge> ends;
    const State before = state;
    for (const std::uint32_t id : callees) {
        const std::uint32_t test = draft.current;
        const bool is_last = id == *callees.rbegin();
        if (!is_last) {
            draft.branch(
                draft.pure(spv::OpIEqual, draft.boolean, {target.pointer->which, draft.uint(id)}));
            draft.cut();
        }
        state = before;
        const Value result = run_call(each, frame, *regions[id].global);
        if (draft.current != none) {
            ends.push_back({{draft.current},
                            state,
                            each.result == none ? Cells() : Cells{as_cell(*each.type, result)}});
        }
        is_last ? void() : draft.open(std::array{Draft::Way{test, 1}});
    }
    const Cells result = ends.empty() ? Cells() : join(std::move(ends));
    return result.empty() ? Value() : from_cells(*each.type, result);
}

Value Importer::run_call(const Instruction& each, const Frame& frame, const Global& callee) {
    std::vector<Value> arguments;
    arguments.reserve(callee.function ? callee.function->slots : 0);
    for (const Operand& operand : std::span(each.operands).subspan(1)) {
        arguments.push_back(value_of(operand, &frame));
    }
    library_call = frame.function.name.empty() ? library_call : callee.symbol;
    if (callee.function) {
        return call(callee, std::move(arguments), &each);
    }
    const auto [name, scope] = name_in(callee.symbol);
    const Intrinsic intrinsic{name, arguments, each};
    if (name.starts_with("llvm.mem")) {
        const bool is_volatile = draft.known(intrinsic[3]) == 1;
        copy(intrinsic.pointer(0), {each.alignments[0], is_volatile}, arguments[1],
             {each.alignments[1], is_volatile}, draft.convert(draft.wide, intrinsic[2]));
        return {};
    }
    if (scope == "intrinsic" && name == "element_of") {
        return element_of(intrinsic.pointer(0), constant_in(*this, intrinsic, 1));
    }
    if (scope == "intrinsic" || name.starts_with("llvm.")) {
        for (const auto family : {call_math, call_about_launch, call_subgroup, call_atomic,
                                  call_product, call_tile, call_texture, call_report}) {
            if (const std::optional<Id> result = family(*this, intrinsic)) {
                return *result;
            }
        }
    }
    refuse(name.starts_with("llvm.")
               ? fmt::format("this built-in function of clang's ({}) is no part of Metal", name)
               : fmt::format("the function '{}' is declared but never defined", name));
}

void Importer::run_blocks(Frame& frame, std::uint32_t first, std::uint32_t last) {
    for (std::uint32_t id = first; id <= last; ++id) {
        const std::uint32_t loop_end = frame.function.blocks[id].loop_end;
        if (!frame.waiting[id].empty()) {
            loop_end == none ? run_block(frame, id, std::exchange(frame.waiting[id], {}))
                             : run_loop(frame, id);
        }
        id = loop_end == none ? id : loop_end;
    }
}

void Importer::run_block(Frame& frame, std::uint32_t id, std::vector<Edge> edges) {
    const Cells passed = join(std::move(edges));
    const std::vector<Instruction>& instructions = frame.function.blocks[id].instructions;
    if ((steps += instructions.size()) > input_limits::import_steps) {
        refuse("with its calls inlined and its loops unrolled, the kernel is too long. Make a loop "
               "of what repeats, or of a recursion.");
    }
    frame.block = id;
    for (std::uint64_t phis = 0; const Instruction& each : instructions) {
        draft.line = each.line != 0 ? each.line : draft.line;
        const auto operand = [&](std::size_t i) { return value_of(each.operands[i], &frame); };
        const Manner manner{each.alignment, each.is_volatile, each.type};
        Value result;
        switch (each.op) {
        case Opcode::load: result = load(*operand(0).pointer, manner); break;
        case Opcode::store: store(*operand(0).pointer, operand(1), manner); break;
        case Opcode::getelementptr: result = advance(*operand(0).pointer, each, frame); break;
        case Opcode::phi: result = from_cells(*each.type, passed, 8 * phis++); break;
        case Opcode::call: result = run_call(each, frame); break;
        case Opcode::branch:
        case Opcode::ret: return run_branch(frame, each);
        case Opcode::unreachable: return;
        default: result = operate(each, frame);
        }
        if (draft.current == none) {
            return;
        }
        if (each.result != none) {
            frame.slots[each.result] = std::move(result);
        }
    }
}

void Importer::send(Frame& frame, std::uint32_t target, Draft::Way way, State with) {
    Edge edge{way, std::move(with)};
    for (const Instruction& phi : frame.function.blocks[target].instructions) {
        if (phi.op != Opcode::phi) {
            break;
        }
        const std::size_t which = std::ranges::find(phi.blocks, frame.block) - phi.blocks.begin();
        edge.passed.push_back(as_cell(*phi.type, value_of(phi.operands.at(which), &frame)));
        edge.passed.back().offset = 8 * (edge.passed.size() - 1);
    }
    frame.waiting[target].push_back(std::move(edge));
}

/// By halves, so that a long switch is not nested deeply. `cases` are in the order of their values.
void Importer::test_cases(Frame& frame, const Instruction& each,
                          std::span<const std::size_t> cases) {
    const Id selector = value_of(each.operands[0], &frame).id;
    const Id middle = value_of(each.operands[cases[cases.size() / 2]]).id;
    const std::uint32_t block = draft.current;
    const Id condition =
        draft[selector].type == draft.boolean
            ? selector
            : draft.compare(cases.size() == 1 ? spv::OpIEqual : spv::OpULessThan, selector, middle);
    const auto known = draft.known(condition);
    if (!known) {
        draft.branch(condition);
    }
    for (const std::uint32_t side : {0, 1}) {
        const std::uint32_t target = each.blocks[side == 0 ? cases[0] : 0];
        if (known == side) {
            frame.farthest_untaken =
                std::max(frame.farthest_untaken, cases.size() == 1 ? target : 0);
        } else if (cases.size() == 1) {
            const Draft::Detour back(draft, block);
            send(frame, target, {block, known ? 0 : side}, known ? std::move(state) : state);
        } else {
            if (!known) {
                draft.open(std::array{Draft::Way{block, side}});
            }
            const State before = state;
            test_cases(frame, each,
                       side == 0 ? cases.first(cases.size() / 2) : cases.subspan(cases.size() / 2));
            state = before;
        }
    }
}

void Importer::run_branch(Frame& frame, const Instruction& each) {
    if (each.op == Opcode::ret) {
        Edge edge{{draft.current}};
        if (!each.operands.empty()) {
            edge.passed = {as_cell(*each.operands[0].type, value_of(each.operands[0], &frame))};
        }
        edge.state = std::move(state);
        return frame.waiting.back().push_back(std::move(edge));
    }
    if (each.blocks.size() == 1) {
        return send(frame, each.blocks[0], {draft.current}, std::move(state));
    }
    std::vector<std::size_t> cases(each.blocks.size() - 1);
    std::iota(cases.begin(), cases.end(), 1);
    std::ranges::sort(cases, {},
                      [&](std::size_t i) { return draft[value_of(each.operands[i]).id].bits; });
    test_cases(frame, each, cases);
}

} // namespace kernlet::compiler::llvm
