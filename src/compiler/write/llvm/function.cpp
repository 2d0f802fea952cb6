// Values, blocks and calls.

#include "compiler/write/llvm/function.hpp"

#include <bit>
#include <cmath>

namespace kernlet::compiler::write::llvm {
namespace {

std::string literal(const Node& node) {
    if (node.type == Type::boolean) {
        return node.bits ? "true" : "false";
    }
    if (!is_float(node.type)) {
        return fmt::to_string(node.type == Type::u32 ? std::int32_t(node.bits)
                                                     : std::int64_t(node.bits));
    }
    // A float is written as the double that equals it, which no conversion gives for every NaN.
    const auto single = std::bit_cast<float>(std::uint32_t(node.bits));
    return node.type == Type::f64 ? fmt::format("0x{:016X}", node.bits)
           : std::isnan(single)
               ? fmt::format("bitcast (i32 {} to float)", std::int32_t(node.bits))
               : fmt::format("0x{:016X}", std::bit_cast<std::uint64_t>(double(single)));
}

} // namespace

std::string Module::type_name(Type type, std::uint32_t lanes) const {
    type = type == Type::boolean && lanes > 1 && !has_bit_masks ? Type::u32 : type;
    constexpr std::string_view names[] = {"void", "i1", "i32", "i64", "float", "double"};
    return in_lanes(names[std::size_t(type)], lanes);
}

std::string Module::result_type(const Code& function) const {
    const std::string all = listed(function.results, [&](const flat::Argument& each) {
        return type_name(each.type, each.is_vector ? function.lanes : 1);
    });
    return all.empty() ? "void" : '{' + all + '}';
}

std::string Function::name(Value value) const {
    const Node& node = code_[value];
    switch (node.op) {
    case Op::constant: return literal(node);
    case Op::argument: return fmt::format("%a{}", node.which);
    case Op::parameter: return fmt::format("%v{}", value);
    case Op::extract: return names_[node.in[0]][node.which];
    default: return names_[value][0];
    }
}

std::string Function::spread(Value value, std::uint32_t lanes) {
    if (lanes == lanes_of(value)) {
        return name(value);
    }
    const Node& node = code_[value];
    const bool widens = node.type == Type::boolean && !module_.has_bit_masks;
    const std::string scalar = type_name(widens ? Type::u32 : node.type),
                      vector = type_name(node.type, lanes);
    if (node.op == Op::constant) {
        return fmt::format("splat ({} {})", scalar,
                           widens ? fmt::to_string(-int(node.bits)) : name(value));
    }
    const std::string first = make("insertelement {} poison, {} {}, i32 0", vector, scalar,
                                   widens ? make("sext i1 {} to i32", name(value)) : name(value));
    return make("shufflevector {0} {1}, {0} poison, <{2} x i32> zeroinitializer", vector, first,
                lanes);
}

std::string Function::as_bits(Value value, std::uint32_t lanes) {
    return lanes == 1 || module_.has_bit_masks
               ? spread(value, lanes)
               : make("icmp slt {}, zeroinitializer", typed(value, lanes));
}

std::string Function::from_bits(const std::string& bits, std::uint32_t lanes) {
    return lanes == 1 || module_.has_bit_masks
               ? bits
               : make("sext {} {} to {}", bits_type(lanes), bits, type_name(Type::boolean, lanes));
}

std::string Function::intrinsic(const std::string& type, const std::string& function,
                                const std::vector<std::pair<std::string, std::string>>& arguments) {
    module_.declarations.insert(
        fmt::format("declare {} @llvm.{}({})", type, function,
                    listed(arguments, [](const auto& each) { return each.first; })));
    const std::string call = fmt::format(
        "call {} @llvm.{}({})", type, function,
        listed(arguments, [](const auto& each) { return each.first + ' ' + each.second; }));
    return type == "void" ? (line("{}", call), "") : make("{}", call);
}

std::string Function::shuffled(const std::string& type, const std::string& a, const std::string& b,
                               const std::vector<std::uint32_t>& positions) {
    return make("shufflevector {0} {1}, {0} {2}, <{3} x i32> <i32 {4}>", type, a, b,
                positions.size(), fmt::join(positions, ", i32 "));
}

/// Gives each line an instruction of its own, for a breakpoint, though it may do nothing itself.
void Function::move_to(BlockId block, std::uint32_t source_line) {
    const auto go = [&](const auto& self, std::uint32_t call, std::uint32_t to) -> void {
        if (call != 0 && entered_.insert(call).second) {
            self(self, code_.calls[call].caller, code_.calls[call].line);
        }
        const std::string place = ", !dbg " + debug_->location(call, to);
        if (std::exchange(place_, place) != place && call != 0) {
            line(R"(call void asm sideeffect "nop", ""())");
        }
    };
    if (debug_) {
        go(go, code_.blocks[block].call, source_line);
    }
}

std::vector<std::string> Function::write_call(const Node& node) {
    const Code& callee = *node.callee;
    std::size_t position = 0;
    const std::string call =
        fmt::format("call fastcc {} @{}({}{})", module_.result_type(callee), callee.name,
                    listed(callee.arguments,
                           [&](const flat::Argument& each) {
                               return typed(node.in[++position], each.is_vector ? callee.lanes : 1);
                           }),
                    callee.is_part ? module_.kernel_parameters : "");
    std::vector<std::string> results;
    const std::string all = callee.results.empty() ? (line("{}", call), "") : make("{}", call);
    while (results.size() < callee.results.size()) {
        results.push_back(
            make("extractvalue {} {}, {}", module_.result_type(callee), all, results.size()));
    }
    return results;
}

std::vector<std::string> Function::write_node(Value value) {
    const Node& node = code_[value];
    switch (node.op) {
    case Op::extract: return {};
    case Op::call: return write_call(node);
    case Op::group_fence: line(R"(fence syncscope("singlethread") acq_rel)"); return {};
    case Op::device_fence: line("fence acq_rel"); return {};
    case Op::watch:
        line("call void {}(ptr %watcher, i32 {}, {})", make("load ptr, ptr %watcher"), node.which,
             listed(std::span(node.in).subspan(1), [&](Value in) { return typed(in, 1); }));
        return {};
    case Op::result: {
        std::string all = "poison";
        for (std::size_t i = 0; i < node.in.size(); ++i) {
            all = make("insertvalue {} {}, {}, {}", module_.result_type(code_), all,
                       typed(node.in[i], code_.results[i].is_vector ? code_.lanes : 1), i);
        }
        line("ret {} {}", module_.result_type(code_), node.in.empty() ? "" : all);
        return {};
    }
    default: break;
    }
    if (is_pure(node.op)) {
        return {has(node.op, Operation::vector) ? write_on_vector(node)
                                                : write_pure(node, lanes_of(value))};
    }
    return is_atomic(node.op)          ? std::vector{write_atomic(node)}
           : node.op == Op::load_lanes ? write_lane_loads(node)
           : is_vector_[value]         ? write_vector_access(node)
                                       : write_scalar_access(node);
}

void Function::write_branch(BlockId id) {
    const Block& block = code_.blocks[id];
    std::string notes;
    for (const Edge& edge : block.edges) {
        for (std::size_t i = 0; const Value parameter : code_.blocks[edge.to].parameters) {
            std::string& list = incoming_[parameter];
            append(list, "{}[{}, %b{}]", list.empty() ? "" : ", ",
                   spread(edge.arguments[i++], lanes_of(parameter)), id);
        }
        if (edge.to <= id && code_.blocks[edge.to].stays_rolled) {
            notes +=
                ", !llvm.loop " +
                module_.metadata.add(R"(distinct !{!self, !{!"llvm.loop.disable_nonforced"}})");
        }
    }
    if (block.edges.size() == 2) {
        if (block.expected) {
            notes += ", !prof " + module_.metadata.add(fmt::format(
                                      R"(!{{!"branch_weights", i32 {}, i32 {}}})",
                                      *block.expected ? 2000 : 1, *block.expected ? 1 : 2000));
        }
        line("br i1 {}, label %b{}, label %b{}{}", name(block.condition), block.edges[0].to,
             block.edges[1].to, notes);
    } else if (block.edges.size() == 1) {
        line("br label %b{}{}", block.edges[0].to, notes);
    } else if (code_.name.empty()) {
        line("ret void");
    }
}

std::string Function::write(const std::string& prologue) {
    move_to(0, 0);
    for (Value value = 1; value < code_.nodes.size(); ++value) {
        if (code_[value].op == Op::start) {
            names_[value] = {make("ptrtoint ptr %r{} to i64", code_[value].access.region)};
        }
    }
    // A header's parameters are known only once its latch is written.
    std::vector<std::string> bodies;
    for (BlockId id = 0; id < code_.blocks.size(); ++id) {
        for (const Value value : code_.blocks[id].nodes) {
            move_to(id, code_[value].line);
            names_[value] = write_node(value);
        }
        write_branch(id);
        bodies.push_back(std::exchange(text_, ""));
    }
    for (BlockId id = 0; id < code_.blocks.size(); ++id) {
        append(text_, "b{}:\n{}", id, id == 0 ? prologue : "");
        for (const Value parameter : code_.blocks[id].parameters) {
            append(text_, "  {} = phi {} {}\n", name(parameter),
                   type_name(code_[parameter].type, lanes_of(parameter)), incoming_[parameter]);
        }
        text_ += bodies[id];
    }
    return std::move(text_);
}

} // namespace kernlet::compiler::write::llvm
