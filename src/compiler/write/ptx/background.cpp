// Products and copies that go on while their thread does.

#include "compiler/write/ptx/function.hpp"

namespace kernlet::compiler::write::ptx {

void Function::keep_sums_in_place() {
    const Loops loops(code_);
    for (BlockId header = 0; header < code_.blocks.size(); ++header) {
        const BlockId latch = loops.latch[header];
        if (latch == no_block) {
            continue;
        }
        const Edge& back = *std::ranges::find(code_.blocks[latch].edges, header, &Edge::to);
        std::map<Value, Value> copies;
        for (std::size_t i = 0; Value sum : back.arguments) {
            while (code_[sum].op == Op::extract && starts_product(code_[code_[sum].in[0]].op)) {
                const Node& product = code_[code_[sum].in[0]];
                sum = product.in[product.in.size() - product.count + code_[sum].which];
            }
            if (code_[sum].op == Op::spare_copy && loops.innermost[code_[sum].block] == header) {
                copies[code_.blocks[header].parameters[i]] = sum;
            }
            ++i;
        }
        // A parameter must not be needed once the first of those copies is made.
        Value first = ~0U;
        std::ranges::for_each(copies,
                              [&](const auto& each) { first = std::min(first, each.second); });
        for (BlockId id = copies.empty() ? latch + 1 : code_[first].block; id <= latch; ++id) {
            const Block& block = code_.blocks[id];
            for (const Value value : block.nodes) {
                for (const Value in : value >= first ? code_[value].in : std::vector<Value>()) {
                    if (copies.contains(in) && copies[in] < value) {
                        copies.erase(in);
                    }
                }
            }
            for (const Edge& edge : block.edges) {
                std::ranges::for_each(edge.arguments, [&](Value in) { copies.erase(in); });
                if (edge.to > latch) {
                    copies.clear();
                }
            }
        }
        for (const auto& [parameter, copy] : copies) {
            numbers_[copy] = numbers_[parameter];
        }
    }
}

void Function::write_in_background(Value value) {
    const Node& node = code_[value];
    switch (node.op) {
    case Op::spare_copy: return line("mov.b32 {}, {}", name(value), name(node.in[0]));
    case Op::begin_products: return line("wgmma.fence.sync.aligned");
    case Op::batch_products: return line("wgmma.commit_group.sync.aligned");
    case Op::await_products: return line("wgmma.wait_group.sync.aligned {}", name(node.in[0]));
    case Op::batch_copies: return line("cp.async.commit_group");
    case Op::await_copies: return line("cp.async.wait_group {}", name(node.in[0]));
    case Op::publish_staging: return line("fence.proxy.async.shared::cta");
    default: break;
    }
    const auto descriptor = [&](std::size_t first) {
        std::string whole = new_register(Type::u64);
        line("mov.b64 {}, {{{}, {}}}", whole, held(node.in[first]), held(node.in[first + 1]));
        return whole;
    };
    const bool a_is_held = node.in.size() - node.count == 9;
    const std::string b = descriptor(3);
    const std::string a = a_is_held
                              ? fmt::format("{{{}}}", listed(std::span(node.in).subspan(5, 4),
                                                             [&](Value in) { return held(in); }))
                              : descriptor(5);
    std::vector<std::string> results;
    while (results.size() < node.count) {
        results.push_back(name(value, results.size()));
    }
    const auto flag = [&](std::size_t i) { return code_[node.in[i]].bits; };
    const bool is_real = node.type == Type::f32, is_wide = node.op == Op::start_product_tf32;
    line("wgmma.mma_async.sync.aligned.m64n{0}k{1}.{2}.{3}.{3} {{{4}}}, {5}, {6}, {7}{8}",
         2 * node.count,
         !is_real  ? 32
         : is_wide ? 8
                   : 16,
         is_real ? "f32" : "s32", name_of(node.op).substr(name_of(node.op).rfind('_') + 1),
         fmt::join(results, ", "), a, b, name(node.in[0]),
         !is_real    ? ""
         : is_wide   ? ", 1, 1"
         : a_is_held ? fmt::format(", 1, 1, {}", flag(2))
                     : fmt::format(", 1, 1, {}, {}", flag(1), flag(2)));
}

} // namespace kernlet::compiler::write::ptx
