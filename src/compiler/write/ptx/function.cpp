// Registers, blocks and calls.

#include "compiler/write/ptx/function.hpp"

#include <algorithm>

namespace kernlet::compiler::write::ptx {
namespace {

std::size_t file_of(Type type) { return width_of(type) / 32; }
std::string register_name(Type type, std::uint32_t number) {
    return fmt::format("%{}{}", "prd"[file_of(type)], number);
}

} // namespace

Function::Function(const Code& code, const std::vector<std::optional<std::uint64_t>>& dynamic)
    : code_(code), dynamic_(dynamic), numbers_(code.nodes.size()), starts_(code.regions.size()) {
    for (Value value = 1; value < code.nodes.size(); ++value) {
        if (const Node& node = code[value]; node.type != Type::none && node.op != Op::constant) {
            numbers_[value] = counts_[file_of(node.type)];
            counts_[file_of(node.type)] += node.count;
        }
        if (code[value].op == Op::extract) {
            extracts_[code[value].in[0]].push_back(value);
        }
    }
    keep_sums_in_place();
}

std::string_view Function::suffix(Type type) {
    return type == Type::boolean ? "pred" : name_of(type);
}

std::string Function::new_register(Type type) {
    return register_name(type, counts_[file_of(type)]++);
}

std::string Function::name(Value value, std::uint32_t result) const {
    const Node& node = code_[value];
    if (node.op == Op::extract && code_[node.in[0]].op != Op::call) {
        return name(node.in[0], node.which);
    }
    // Even a move of its sums would make the driver wait for such a product.
    if (starts_product(node.op) && !code_.is_constant(node.in[0], 0)) {
        return name(node.in[node.in.size() - node.count + result]);
    }
    if (node.op != Op::constant) {
        return register_name(node.type, numbers_[value] + result);
    }
    switch (node.type) {
    case Type::boolean: return node.bits ? "%true" : "%false";
    case Type::f32: return fmt::format("0f{:08X}", node.bits);
    case Type::f64: return fmt::format("0d{:016X}", node.bits);
    default:
        return node.bits >> 31 == 0 ? fmt::to_string(node.bits) : fmt::format("{:#x}", node.bits);
    }
}

std::string Function::held(Value value) {
    const Node& node = code_[value];
    if (node.op != Op::constant || node.type == Type::boolean) {
        return name(value);
    }
    std::string copy = new_register(node.type);
    line("mov.b{} {}, {:#x}", width_of(node.type), copy, node.bits);
    return copy;
}

std::string Function::guard(Value value) {
    const Node& node = code_[value];
    if (code_.is_constant(node.in[0], 1)) {
        return "";
    }
    for (std::uint32_t i = 0; node.type != Type::none && i < node.count; ++i) {
        line("mov.b{} {}, {}", width_of(node.type), name(value, i),
             node.op == Op::load_or ? name(node.in[3]) : "0");
    }
    return fmt::format("@{} ", name(node.in[0]));
}

void Function::write_ambient(Value value) {
    const Node& node = code_[value];
    if (node.op == Op::input) {
        line("mov.u32 {}, %{}.{}", name(value),
             node.which == block_count ? "nctaid"
             : node.which >= group_id  ? "ctaid"
                                       : "tid",
             node.which == block_count ? 'x' : "xyz"[node.which % 3]);
    } else if (node.op == Op::start) {
        line("{} {}, {}",
             code_.region_of(node).kind == Region::Kind::group ? "cvt.u64.u32" : "mov.u64",
             name(value), starts_[node.access.region]);
    } else if (node.op == Op::argument && node.type == Type::boolean) {
        line("setp.ne.u32 {}, %a{}, 0", name(value), node.which);
    } else if (node.op == Op::argument) {
        line("mov.b{} {}, %a{}", width_of(node.type), name(value), node.which);
    }
}

/// A function's results lie 8 bytes apart.
void Function::write_call(Value value) {
    const Node& node = code_[value];
    const auto& results = node.callee->results;
    const std::vector<Value> wanted = results.size() == 1 ? std::vector{value} : extracts_[value];
    for (const Value each : wanted) {
        line("mov.b{} {}, 0", width_of(code_[each].type), name(each));
    }
    const bool is_guarded = !code_.is_constant(node.in[0], 1);
    if (is_guarded) {
        line("@!{} bra after{}", name(node.in[0]), value);
    }
    std::string arguments = listed(std::span(node.in).subspan(1), [&](Value in) {
        if (code_[in].type != Type::boolean) {
            return held(in);
        }
        std::string word = new_register(Type::u32);
        line("selp.u32 {}, 1, 0, {}", word, name(in));
        return word;
    });
    if (node.callee->is_part) {
        for (const std::uint32_t id : find_used_regions(*node.callee)) {
            arguments += starts_[id].empty() ? "" : ", " + starts_[id];
        }
    }
    text_ += "    {\n";
    if (!results.empty()) {
        line(".param .align 8 .b8 out[{}]", 8 * results.size());
    }
    line("call {}{}, ({})", results.empty() ? "" : "(out), ", node.callee->name, arguments);
    for (const Value each : wanted) {
        line("ld.param.b{} {}, [out+{}]", width_of(code_[each].type), name(each),
             each == value ? 0 : 8 * code_[each].which);
        // The driver takes two calls' results for one, whose square cannot be negative. It does not
        // see through this permutation, which moves no byte.
        if (width_of(code_[each].type) == 64) {
            const std::string low = new_register(Type::u32), high = new_register(Type::u32);
            line("mov.b64 {{{}, {}}}, {}", low, high, name(each));
            line("prmt.b32 {0}, {0}, 0, 0x3210", high);
            line("mov.b64 {}, {{{}, {}}}", name(each), low, high);
        } else {
            line("prmt.b32 {0}, {0}, 0, 0x3210", name(each));
        }
    }
    append(text_, "    }}\n{}", is_guarded ? fmt::format("after{}:\n", value) : "");
}

/// A header's parameters may be each other's arguments.
void Function::write_moves(const Edge& edge) {
    std::vector<std::string> sources;
    for (const Value argument : edge.arguments) {
        sources.push_back(name(argument));
        if (const Node& node = code_[argument]; node.op == Op::parameter && node.block == edge.to) {
            sources.back() = new_register(node.type);
            line("mov.{} {}, {}", suffix(node.type), sources.back(), name(argument));
        }
    }
    for (std::size_t i = 0; const Value parameter : code_.blocks[edge.to].parameters) {
        if (const std::string& source = sources[i++]; source != name(parameter)) {
            line("mov.{} {}, {}", suffix(code_[parameter].type), name(parameter), source);
        }
    }
}

void Function::write_branch(BlockId id) {
    const Block& block = code_.blocks[id];
    const Edge* last = block.edges.data();
    const auto take = [&](const Edge& edge) {
        write_moves(edge);
        if (edge.to != id + 1 || &edge != last) {
            line("bra b{}", edge.to);
        }
    };
    if (block.barrier) {
        line("bar.sync 0");
    }
    if (block.edges.empty()) {
        return line("ret");
    }
    if (block.edges.size() == 1) {
        return take(block.edges[0]);
    }
    // The edge to the next block comes last, and needs no jump.
    const bool second_last = block.edges[1].to == id + 1;
    const Edge& other = block.edges[!second_last];
    last = &block.edges[second_last];
    if (other.arguments.empty()) {
        line("@{}{} bra b{}", second_last ? "" : "!", name(block.condition), other.to);
    } else {
        line("@{}{} bra from{}", second_last ? "!" : "", name(block.condition), id);
        take(other);
        append(text_, "from{}:\n", id);
    }
    take(*last);
}

std::string Function::write() {
    line("mov.pred %true, 1");
    line("mov.pred %false, 0");
    for (const std::uint32_t region : find_used_regions(code_)) {
        declare_region(region);
    }
    for (Value value = 1; value < code_.nodes.size(); ++value) {
        write_ambient(value);
    }
    for (BlockId id = 0; id < code_.blocks.size(); ++id) {
        append(text_, "b{}:\n", id);
        if (code_.blocks[id].stays_rolled) {
            line(".pragma \"nounroll\"");
        }
        for (const Value value : code_.blocks[id].nodes) {
            const Node& node = code_[value];
            if (node.op == Op::result) {
                for (std::size_t i = 0; i < node.in.size(); ++i) {
                    line("st.param.b{} [results+{}], {}", width_of(code_[node.in[i]].type), 8 * i,
                         held(node.in[i]));
                }
            } else if (node.op == Op::call) {
                write_call(value);
            } else if (has_address(node.op)) {
                write_access(value);
            } else if (node.op >= Op::start_product_f16 && node.op <= Op::publish_staging) {
                write_in_background(value);
            } else if (is_pure(node.op)) {
                write_pure(value);
            } else {
                write_among_lanes(value);
            }
        }
        write_branch(id);
    }
    return fmt::format("{{\n    .reg .pred %p<{}>, %true, %false;\n    .reg .b16 %h<3>;\n"
                       "    .reg .b32 %r<{}>;\n    .reg .b64 %d<{}>;\n{}}}\n",
                       counts_[0] + 1, counts_[1] + 1, counts_[2] + 1, text_);
}

} // namespace kernlet::compiler::write::ptx
