#include "compiler/flat/passes/cpu/divergence.hpp"

#include "compiler/flat/facts.hpp"

#include <bit>
#include <utility>

namespace kernlet::compiler::flat {
namespace {

constexpr Shape varying{.varying = true};
/// A block of more nodes than this is worth a test for whether any lane needs it.
constexpr std::size_t short_block = 12;

std::uint8_t zeros_of(std::uint64_t bits) { return std::countr_zero(bits | 1ULL << 32); }

Shape meet(Shape a, Shape b) {
    return a.varying || b.varying || a.step != b.step
               ? varying
               : Shape{false, a.step, std::min(a.zeros, b.zeros)};
}

class Analysis {
  public:
    Analysis(const Code& code, const Lanes& lanes, Divergence& result)
        : code_(code), lanes_(lanes), loops_(code), shapes_(result.shapes), flows_(result.flows),
          passed_(code.nodes.size()) {}

    /// Starts from the hope that all is uniform, and gives it up bit by bit.
    void run() {
        for (Value value = 1; value < code_.nodes.size(); ++value) {
            if (is_ambient(code_[value].op)) {
                shapes_[value] = of_ambient(code_[value]);
            }
        }
        while (std::exchange(changed_, false)) {
            for (BlockId block = 0; block < code_.blocks.size(); ++block) {
                visit(block);
            }
        }
    }

  private:
    Shape of_ambient(const Node& node) const {
        if (node.op == Op::constant) {
            return {.zeros = zeros_of(node.bits)};
        }
        const std::uint8_t aligned = zeros_of(lanes_.count);
        if (node.op == Op::argument) {
            return code_.arguments[node.which].is_vector ? varying : Shape{};
        }
        if (node.op != Op::input || (node.which >= group_id && node.which != local_index)) {
            return {};
        }
        if (node.which == local_index) {
            return {false, 1, aligned};
        }
        const std::size_t axis = node.which % 3;
        if (lanes_.axis == axis) {
            return {false, 1,
                    node.which >= local_id ? aligned
                                           : std::min(aligned, zeros_of(lanes_.group_size[axis]))};
        }
        return lanes_.axis || lanes_.group_size[axis] == 1 ? Shape{} : varying;
    }

    /// Of an operation on two u32s, neither of which is varying.
    Shape of_arithmetic(const Node& node) const {
        const Shape a = shapes_[node.in[0]], b = shapes_[node.in[1]];
        const bool by_constant = code_[node.in[1]].op == Op::constant;
        const auto known = std::uint32_t(code_[node.in[1]].bits);
        const auto more_zeros = [&](unsigned count) {
            return std::uint8_t(std::min(a.zeros + count, 32U));
        };
        // Then the lanes differ in their lowest bits alone, and `known` keeps clear of those.
        const bool aligned = by_constant && a.step == 1 && a.zeros >= zeros_of(lanes_.count);
        const std::uint32_t low_bits = lanes_.count - 1;
        const bool uniform = a.step == 0 && b.step == 0;
        switch (node.op) {
        case Op::add: return {false, a.step + b.step, std::min(a.zeros, b.zeros)};
        case Op::subtract: return {false, a.step - b.step, std::min(a.zeros, b.zeros)};
        case Op::multiply:
            return uniform || by_constant ? Shape{false, a.step * known, more_zeros(b.zeros)}
                                          : varying;
        case Op::shift_left:
            return by_constant ? Shape{false, a.step << known, more_zeros(known)}
                   : uniform   ? Shape{}
                               : varying;
        case Op::shift_right:
            return uniform || (aligned && 1ULL << known > low_bits) ? Shape{} : varying;
        case Op::divide: return uniform || (aligned && (known & low_bits) == 0) ? Shape{} : varying;
        case Op::remainder:
            return uniform                              ? Shape{}
                   : aligned && (known & low_bits) == 0 ? Shape{false, 1, zeros_of(lanes_.count)}
                                                        : varying;
        case Op::bit_and:
            if (uniform || (aligned && (known & low_bits) == 0)) {
                return {false, 0, std::max(a.zeros, b.zeros)};
            }
            return aligned && (known & low_bits) == low_bits ? a : varying;
        default: return uniform ? Shape{} : varying;
        }
    }

    Shape of_node(const Node& node) const {
        const auto is_uniform = [&](Value value) { return shapes_[value].is_uniform(); };
        switch (node.op) {
        case Op::hold: return parts_lanes(node, loops_, flows_) ? varying : shapes_[node.in[0]];
        case Op::lane:
        case Op::ballot: return {};
        case Op::shuffle:
            return is_uniform(node.in[0]) || is_uniform(node.in[1]) ? Shape{} : varying;
        case Op::reduce: return code_.is_constant(node.in[2], subgroup_size) ? Shape{} : varying;
        case Op::watch:
        case Op::scan: return varying;
        default: break;
        }
        if (is_atomic(node.op) || is_matrix(node.op) ||
            (node.callee && Facts(*node.callee).subgroups) ||
            (has_address(node.op) && code_.region_of(node).kind == Region::Kind::thread)) {
            return varying;
        }
        if (node.op >= Op::add && node.op <= Op::shift_right && node.type == Type::u32 &&
            !shapes_[node.in[0]].varying && !shapes_[node.in[1]].varying) {
            return of_arithmetic(node);
        }
        if (node.op == Op::select && is_uniform(node.in[0])) {
            return meet(shapes_[node.in[1]], shapes_[node.in[2]]);
        }
        return std::ranges::all_of(node.in, is_uniform) ? Shape{} : varying;
    }

    bool is_short(BlockId id) const {
        const Block& block = code_.blocks[id];
        return block.nodes.size() <= short_block && !block.barrier &&
               std::ranges::all_of(block.nodes,
                                   [&](Value value) { return is_quick(code_[value].op); }) &&
               std::ranges::all_of(block.edges, [&](const Edge& edge) {
                   return loops_.latch[edge.to] == no_block;
               });
    }

    void set(bool& flag, bool holds = true) {
        changed_ |= holds && !flag;
        flag |= holds;
    }

    /// The vector goes on at `block`, while the lanes in `waiting` wait.
    void go_on(BlockId block, const std::map<BlockId, BlockId>& waiting, bool may_be_empty) {
        Flow& flow = flows_[block];
        flow.may_be_empty |= may_be_empty;
        for (const auto& [target, source] : waiting) {
            if (target != block) {
                flow.waiting[target] = std::max(flow.waiting[target], source);
            }
        }
    }

    void go_back(BlockId header, const std::map<BlockId, BlockId>& waiting) {
        for (const auto& [target, source] : waiting) {
            set(flows_[header].diverges, source >= header);
            // Lanes that left this loop for a block beyond an outer one have left that one too.
            const auto [known, is_new] = flows_[header].waiting.try_emplace(target, 0);
            const BlockId sender = std::min(source, header);
            changed_ |= is_new || known->second < sender;
            known->second = std::max(known->second, sender);
        }
    }

    void pass_arguments(const Edge& edge) {
        for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
            const Value parameter = code_.blocks[edge.to].parameters[i];
            const Shape given = flows_[edge.to].joins ? varying : shapes_[edge.arguments[i]];
            const Shape shape = passed_[parameter] ? meet(shapes_[parameter], given) : given;
            changed_ |= passed_[parameter] && shape != shapes_[parameter];
            shapes_[parameter] = shape;
            passed_[parameter] = true;
        }
    }

    void visit(BlockId id) {
        const Block& block = code_.blocks[id];
        Flow& flow = flows_[id];
        for (const Value value : block.nodes) {
            shapes_[value] = of_node(code_[value]);
        }
        const bool may_be_empty = flow.may_be_empty && !flow.waiting.empty();
        flow.tested = may_be_empty && !is_short(id);
        if (flow.tested) {
            go_on(flow.next(), flow.waiting, true);
        }
        const bool parts = !shapes_[block.condition].is_uniform();
        auto waiting = flow.waiting;
        for (const Edge& edge : block.edges) {
            flows_[edge.to].joins |= flow.waiting.contains(edge.to);
            pass_arguments(edge);
            if (!parts) {
                waiting = flow.waiting;
            }
            if (edge.to > id) {
                waiting[edge.to] = id;
            }
            if (!parts && edge.to > id) {
                const BlockId next = waiting.begin()->first;
                go_on(next, waiting, next != edge.to || (may_be_empty && !flow.tested));
            } else if (!parts) {
                go_back(edge.to, waiting);
            }
        }
        if (parts) {
            if (const BlockId first = std::min(block.edges[0].to, block.edges[1].to); first <= id) {
                go_back(first, waiting);
            }
            go_on(waiting.begin()->first, waiting, true);
        }
    }

    const Code& code_;
    const Lanes& lanes_;
    Loops loops_;
    std::vector<Shape>& shapes_;
    std::vector<Flow>& flows_;
    /// For each parameter, whether an edge has given it a shape yet.
    std::vector<bool> passed_;
    bool changed_ = true;
};

} // namespace

bool parts_lanes(const Node& hold, const Loops& loops, const std::vector<Flow>& flows) {
    for (BlockId loop = loops.innermost[hold.block]; loop != no_block && loop >= hold.which;
         loop = loops.outer[loop]) {
        if (flows[loop].diverges) {
            return true;
        }
    }
    return false;
}

Divergence::Divergence(const Code& code, const Lanes& lanes)
    : shapes(code.nodes.size()), flows(code.blocks.size()) {
    if (lanes.count > 1) {
        Analysis(code, lanes, *this).run();
    }
}

} // namespace kernlet::compiler::flat
