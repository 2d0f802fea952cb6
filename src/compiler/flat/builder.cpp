#include "compiler/flat/builder.hpp"

#include "compiler/flat/term.hpp"
#include "core/input_limits.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace kernlet::compiler::flat {
namespace {

std::size_t hash_of(const Node& node) {
    std::size_t hash = std::size_t(node.op) << 8 | std::size_t(node.type);
    const auto mix = [&](std::uint64_t part) {
        hash = (hash ^ part) * 0x9e3779b97f4a7c15 + (hash >> 32);
    };
    std::ranges::for_each(node.in, mix);
    mix(node.bits + node.which);
    mix(node.access.offset + (std::uint64_t(node.access.region) << 40));
    return hash;
}

bool are_alike(const Node& a, const Node& b) {
    return a.op == b.op && a.type == b.type && a.in == b.in && a.bits == b.bits &&
           a.which == b.which && a.access == b.access && a.count == b.count;
}

} // namespace

Builder::Builder(Code& code) : code(code) { open(0); }

Term Builder::add(Node node) {
    if (const auto folded = fold(node)) {
        return *folded;
    }
    const bool reads_constants = node.op == Op::load && !code.region_of(node).writable;
    const auto value = Value(code.nodes.size());
    if ((is_pure(node.op) && node.op != Op::parameter) || reads_constants) {
        const std::size_t hash = hash_of(node);
        for (auto [known, end] = reusable_.equal_range(hash); known != end; ++known) {
            if (are_alike(code[known->second], node)) {
                if (dominates_[code[known->second].block]) {
                    return {this, known->second};
                }
                reusable_.erase(known);
                break;
            }
        }
        reusable_.emplace(hash, value);
    }
    if (value > input_limits::instructions && code.is_limited) {
        throw CompileError(fmt::format("With its calls inlined, the shader is past the limit of {} "
                                       "instructions. Make a loop of what repeats.",
                                       input_limits::instructions));
    }
    if (is_ambient(node.op)) {
        node.block = 0;
    } else {
        node.block = code.blocks.size() - 1;
        (node.op == Op::parameter ? current().parameters : current().nodes).push_back(value);
    }
    node.line = line;
    code.nodes.push_back(std::move(node));
    return {this, value};
}

Term Builder::add(Op op, Type type, const Terms& in) { return add({op, type, values_of(in)}); }

Term Builder::constant(Type type, std::uint64_t bits) {
    return add({Op::constant, type, {}, bits & ones_of(type)});
}

Term Builder::number(Type type, double value) {
    return constant(type, type == Type::f32   ? std::bit_cast<std::uint32_t>(float(value))
                          : type == Type::f64 ? std::bit_cast<std::uint64_t>(value)
                                              : std::uint64_t(std::int64_t(value)));
}

std::uint32_t Builder::region(Region::Kind kind, bool writable) {
    const auto known = std::ranges::find_if(code.regions, [&](const Region& each) {
        return each.kind == kind && each.writable == writable;
    });
    if (known != code.regions.end()) {
        return known - code.regions.begin();
    }
    code.regions.push_back({.kind = kind, .writable = writable});
    return code.regions.size() - 1;
}

Term Builder::look_up(std::span<const std::uint32_t> table, Term index) {
    const std::string bytes(reinterpret_cast<const char*>(table.data()), table.size_bytes());
    const std::uint32_t region =
        std::ranges::find(code.regions, bytes, &Region::bytes) - code.regions.begin();
    if (region == code.regions.size()) {
        code.regions.push_back(
            {.kind = Region::Kind::table, .size = bytes.size(), .writable = false, .bytes = bytes});
    }
    return add(plain_access(Type::u32, {.region = region, .bytes = 4, .alignment = 4, .stride = 4},
                            index));
}

Term Builder::from_launch(Type type, std::uint64_t offset, std::uint8_t bytes) {
    bytes = bytes != 0 ? bytes : width_of(type) / 8;
    return add(plain_access(type,
                            {.region = region(Region::Kind::launch),
                             .bytes = bytes,
                             .alignment = bytes,
                             .offset = offset},
                            uint(0)));
}

Value Builder::append(BlockId earlier, Node node) {
    node.block = earlier;
    code.blocks[earlier].nodes.push_back(code.nodes.size());
    code.nodes.push_back(std::move(node));
    return code.nodes.size() - 1;
}

Terms Builder::add_several(Node node) {
    const std::vector<Type> types = result_types(node);
    Terms results(std::max<std::size_t>(types.size(), 1), add(std::move(node)));
    for (std::uint32_t i = 0; types.size() > 1 && i < types.size(); ++i) {
        results[i] =
            add({.op = Op::extract, .type = types[i], .in = {results[i].value}, .which = i});
    }
    return results;
}

void Builder::link(Label& to, const Terms& arguments) {
    if (to.header == no_block) {
        to.edges.emplace_back(code.blocks.size() - 1, current().edges.size());
    }
    current().edges.push_back({to.header, values_of(arguments)});
    current().line = line;
}

void Builder::jump(Label& to, const Terms& arguments) { link(to, arguments); }

void Builder::branch(Term condition, Label& if_true, const Terms& true_arguments, Label& if_false,
                     const Terms& false_arguments, std::optional<bool> expected) {
    if (const auto known = condition.constant()) {
        return *known ? link(if_true, true_arguments) : link(if_false, false_arguments);
    }
    if (&if_true == &if_false) {
        Terms chosen;
        for (std::size_t i = 0; i < true_arguments.size(); ++i) {
            chosen.push_back(select(condition, true_arguments[i], false_arguments[i]));
        }
        return link(if_true, chosen);
    }
    current().condition = condition.value;
    current().expected = expected;
    link(if_true, true_arguments);
    link(if_false, false_arguments);
}

void Builder::barrier(bool is_unseen) {
    current().barrier = true;
    current().is_unseen = is_unseen;
    cut();
}

void Builder::cut() {
    const auto next = BlockId(code.blocks.size());
    current().edges.push_back({next});
    current().line = line;
    open(next - 1);
}

void Builder::open(BlockId dominator) {
    const auto block = BlockId(code.blocks.size());
    code.blocks.push_back({.dominator = dominator, .call = call});
    dominates_.push_back(true);
    for (; !dominators_.empty() && dominators_.back() != dominator; dominators_.pop_back()) {
        dominates_[dominators_.back()] = false;
    }
    if (dominators_.empty() && block != 0) {
        for (dominators_.push_back(dominator); dominators_.back() != 0;) {
            dominators_.push_back(code.blocks[dominators_.back()].dominator);
        }
        std::ranges::reverse(dominators_);
        for (const BlockId each : dominators_) {
            dominates_[each] = true;
        }
    }
    dominators_.push_back(block);
}

Term Builder::parameter(Type type) { return add({Op::parameter, type}); }

Terms Builder::place(Label& label) {
    const auto edges = std::exchange(label.edges, {});
    if (edges.empty()) {
        open(block());
        return {};
    }
    std::vector<std::vector<Value>> passed;
    BlockId dominator = edges.back().first;
    for (const auto& [from, which] : edges) {
        Edge& edge = code.blocks[from].edges[which];
        edge.to = code.blocks.size();
        passed.push_back(std::exchange(edge.arguments, {}));
    }
    // The last edge comes first, so that the search passes each block once.
    for (auto edge = edges.rbegin(); edge != edges.rend(); ++edge) {
        for (BlockId from = edge->first; from != dominator;) {
            BlockId& later = from > dominator ? from : dominator;
            later = code.blocks[later].dominator;
        }
    }
    if (edges.size() == 1 && dominator + 1 == code.blocks.size() && current().edges.size() == 1 &&
        (!code.keeps_calls || current().call == call)) {
        current().edges.clear();
    } else {
        open(dominator);
    }

    Terms result;
    for (std::size_t i = 0; i < passed.front().size(); ++i) {
        const Value first = passed.front()[i];
        if (std::ranges::all_of(passed, [&](const auto& each) { return each.at(i) == first; })) {
            result.push_back({this, first});
            continue;
        }
        result.push_back(parameter(code[first].type));
        for (std::size_t edge = 0; edge < edges.size(); ++edge) {
            code.blocks[edges[edge].first].edges[edges[edge].second].arguments.push_back(
                passed[edge][i]);
        }
    }
    return result;
}

Terms Builder::place_header(Label& label, bool stays_rolled) {
    Terms values = place(label);
    label.header = code.blocks.size();
    link(label, values);
    open(label.header - 1);
    current().stays_rolled = stays_rolled;
    for (Term& value : values) {
        value = parameter(value.type());
    }
    return values;
}

Terms Builder::choose(Term condition, const std::function<Terms()>& if_true,
                      const std::function<Terms()>& if_false, std::optional<bool> expected) {
    if (const auto known = condition.constant()) {
        return *known ? if_true() : if_false();
    }
    Label first, second, after;
    branch(condition, first, {}, second, {}, expected);
    place(first);
    jump(after, if_true());
    place(second);
    jump(after, if_false());
    return place(after);
}

Terms Builder::loop(const Terms& first, const std::function<Terms(const Terms&)>& body,
                    bool stays_rolled) {
    Label header, after;
    jump(header, first);
    Terms next = body(place_header(header, stays_rolled));
    const Term again = next.back();
    next.pop_back();
    branch(again, header, next, after, {});
    place(after);
    return next;
}

void Builder::repeat(std::uint32_t count, const std::function<void(Term)>& body,
                     bool stays_rolled) {
    loop(
        {uint(0)},
        [&](const Terms& round) {
            body(round[0]);
            return Terms{round[0] + 1, less(round[0] + 1, uint(count))};
        },
        stays_rolled);
}

} // namespace kernlet::compiler::flat
