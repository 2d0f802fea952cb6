#include "compiler/flat/copier.hpp"

#include <algorithm>

namespace kernlet::compiler::flat {
namespace {

class Changer final : public Copier {
  public:
    Changer(const Code& from, Builder& to, const Change& change)
        : Copier(from, to), change_(change) {}

  private:
    Terms translate(Value value) override {
        const Terms operands = operands_of(value);
        auto changed = change_(to, from[value], operands);
        return changed ? *std::move(changed) : copy(value, operands);
    }

    const Change& change_;
};

using Versions = std::map<std::string, std::shared_ptr<const Code>>;

void run_on_all(Code& code, const std::function<void(Code&)>& pass, Versions& done) {
    for (Node& node : code.nodes) {
        if (node.callee && !done.contains(node.callee->name)) {
            Code function = *node.callee;
            run_on_all(function, pass, done);
            done[node.callee->name] = std::make_shared<const Code>(std::move(function));
        }
        node.callee = node.callee ? done[node.callee->name] : nullptr;
    }
    pass(code);
}

} // namespace

Copier::Copier(const Code& from, Builder& to)
    : from(from), to(to), loops(from), labels(from.blocks.size()), copies(from.nodes.size()),
      is_stored_(from.nodes.size()) {
    for (Value value = 1; value < from.nodes.size(); ++value) {
        if (from[value].op == Op::extract) {
            extracts_.emplace(from[value].in[0], value);
        }
    }
}

void Copier::define_ambient() {
    for (Value value = 1; value < from.nodes.size(); ++value) {
        if (is_ambient(from[value].op)) {
            define(value, translate(value));
        }
    }
}

Terms Copier::run() {
    define_ambient();
    begin();
    to.jump(labels[0]);
    for (BlockId id = 0; id < from.blocks.size(); ++id) {
        copy_block(id);
    }
    to.call = to.line = 0;
    // What follows code that never ends is never reached.
    if (!to.code.blocks.back().edges.empty()) {
        Label nowhere;
        to.place(nowhere);
    }
    return results_;
}

Terms Copier::place_block(BlockId id) {
    to.call = from.blocks[id].call;
    return loops.latch[id] == no_block ? to.place(labels[id])
                                       : to.place_header(labels[id], from.blocks[id].stays_rolled);
}

void Copier::copy_block(BlockId id) {
    if (labels[id].edges.empty()) {
        return;
    }
    define_parameters(id, place_block(id));
    copy_nodes(id);
    copy_branch(id);
}

void Copier::define_parameters(BlockId id, std::span<const Term> values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
        define(from.blocks[id].parameters[i], {values[i]});
    }
}

void Copier::copy_nodes(BlockId id) {
    for (const Value value : from.blocks[id].nodes) {
        to.line = from[value].line;
        if (from[value].op == Op::result) {
            results_ = translate(value);
        } else if (from[value].op != Op::extract) {
            define(value, translate(value));
        }
    }
    to.line = from.blocks[id].line;
}

void Copier::copy_branch(BlockId id) {
    const Block& block = from.blocks[id];
    if (block.barrier) {
        to.barrier(block.is_unseen);
    }
    if (block.edges.size() == 1) {
        follow(id, block.edges[0]);
    } else if (block.edges.size() == 2) {
        const Term condition = read(block.condition);
        const Terms if_true = read(block.edges[0].arguments);
        to.branch(condition, target_of(id, block.edges[0]), if_true, target_of(id, block.edges[1]),
                  read(block.edges[1].arguments), block.expected);
    }
}

Terms Copier::copy(Value value, const Terms& operands) {
    Node node = from[value];
    if (node.op == Op::hold || node.op == Op::result) {
        return operands;
    }
    node.in = values_of(operands);
    if (names_region(node.op)) {
        const Region& region = from.region_of(node);
        if (region.kind == Region::Kind::launch || region.kind == Region::Kind::anywhere) {
            node.access.region = to.region(region.kind, region.writable);
        }
    }
    return to.add_several(std::move(node));
}

void Copier::define(Value value, const Terms& results) {
    if (from[value].type == Type::none) {
        return;
    }
    for (auto [extract, end] = extracts_.equal_range(value); extract != end; ++extract) {
        define(extract->second, {results.at(from[extract->second].which)});
    }
    if (copies[value].term.builder && !is_stored_[value]) {
        replaced_.emplace(value, copies[value]);
    }
    copies[value] = {results.at(0), to.block()};
    is_stored_[value] = false;
}

Term Copier::read(Value value) {
    const Copy& last = copies[value];
    return last.term.builder && to.follows(last.block) ? last.term : recall(value);
}

Terms Copier::read(std::span<const Value> values) {
    Terms terms;
    terms.reserve(values.size());
    std::ranges::transform(values, std::back_inserter(terms),
                           [&](Value each) { return read(each); });
    return terms;
}

Node Copier::variable(Value value, std::optional<Term> stored) {
    if (!variables_) {
        variables_ = to.code.regions.size();
        to.code.regions.push_back({.kind = Region::Kind::thread});
    }
    return plain_access(from[value].type, {.region = *variables_, .offset = value}, to.uint(0),
                        stored);
}

Term Copier::recall(Value value) {
    if (!is_stored_[value]) {
        replaced_.emplace(value, copies[value]);
        is_stored_[value] = true;
    }
    for (auto [each, end] = replaced_.equal_range(value); each != end; ++each) {
        to.append(each->second.block, variable(value, each->second.term));
    }
    replaced_.erase(value);
    return to.add(variable(value));
}

Terms include(Builder& builder, const Code& code, const Change& change) {
    return Changer(code, builder, change).run();
}

void rewrite(Code& code, const Change& change) { rewrite_with<Changer>(code, change); }

void with_functions(Code& code, const std::function<void(Code&)>& pass) {
    Versions done;
    run_on_all(code, pass, done);
}

} // namespace kernlet::compiler::flat
