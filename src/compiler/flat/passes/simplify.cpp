#include "compiler/flat/builder.hpp"
#include "compiler/flat/passes/passes.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace kernlet::compiler::flat {
namespace {

class Rebuilder {
  public:
    Rebuilder(Code& code, const std::set<BlockId>& unrolled)
        : old_(std::exchange(code, {})), unrolled_(unrolled), loops_(old_), builder_(code),
          passed_(old_.nodes.size()), same_as_(old_.nodes.size()), live_(old_.nodes.size()),
          copies_(old_.nodes.size()), labels_(old_.blocks.size()) {
        static_cast<Outline&>(code) = std::move(old_);
    }

    void run() {
        find_copies();
        find_live();
        copy_contents(0);
        for (BlockId block = 1; block < old_.blocks.size(); ++block) {
            if (!unrolled_.contains(block)) {
                copy_block(block, loops_.latch[block] != no_block);
                continue;
            }
            while (!labels_[block].edges.empty()) {
                for (BlockId each = block; each <= loops_.latch[block]; ++each) {
                    copy_block(each, false);
                }
            }
            block = loops_.latch[block];
        }
    }

  private:
    Value origin(Value value) {
        while (same_as_[value] != value) {
            value = same_as_[value] = same_as_[same_as_[value]];
        }
        return value;
    }

    /// Copies, and parameters that only ever get one value besides themselves.
    void find_copies() {
        std::vector<Value> parameters;
        for (Value value = 0; value < old_.nodes.size(); ++value) {
            same_as_[value] = old_[value].op == Op::copy ? old_[value].in[0] : value;
        }
        for (const Block& block : old_.blocks) {
            parameters.insert(parameters.end(), block.parameters.begin(), block.parameters.end());
            for (const Edge& edge : block.edges) {
                for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
                    passed_[old_.blocks[edge.to].parameters[i]].push_back(edge.arguments[i]);
                }
            }
        }
        const auto resolve = [&](Value parameter) {
            Value only = parameter;
            for (const Value each : passed_[parameter]) {
                if (const Value value = origin(each); value != parameter && value != only &&
                                                      std::exchange(only, value) != parameter) {
                    return false;
                }
            }
            same_as_[parameter] = only;
            return true;
        };
        while (std::erase_if(parameters, resolve) != 0) {
        }
    }

    void find_live() {
        std::vector<Value> pending;
        for (const Block& block : old_.blocks) {
            pending.push_back(block.condition);
            std::ranges::copy_if(block.nodes, std::back_inserter(pending),
                                 [&](Value value) { return has_effect(old_[value]); });
        }
        while (!pending.empty()) {
            const Value value = origin(pending.back());
            pending.pop_back();
            if (!live_[value]) {
                live_[value] = true;
                const auto& needed =
                    old_[value].op == Op::parameter ? passed_[value] : old_[value].in;
                pending.insert(pending.end(), needed.begin(), needed.end());
            }
        }
    }

    Term copy_of(Value value) {
        value = origin(value);
        return is_ambient(old_[value].op) ? builder_.add(old_[value])
                                          : Term{&builder_, copies_[value]};
    }

    bool is_empty(const Block& block) const {
        const auto is_live = [&](Value value) { return bool(live_[value]); };
        return block.edges.size() == 1 && !block.barrier && !builder_.code.keeps_calls &&
               std::ranges::none_of(block.parameters, is_live) &&
               std::ranges::none_of(block.nodes, is_live);
    }

    /// Where an edge leads past any empty blocks, and what it passes there.
    std::pair<Label*, Terms> follow(const Edge* edge) {
        while (is_empty(old_.blocks[edge->to]) && loops_.latch[edge->to] == no_block &&
               loops_.latch[old_.blocks[edge->to].edges[0].to] == no_block) {
            edge = old_.blocks[edge->to].edges.data();
        }
        Terms arguments;
        for (std::size_t i = 0; i < edge->arguments.size(); ++i) {
            if (live_[old_.blocks[edge->to].parameters[i]]) {
                arguments.push_back(copy_of(edge->arguments[i]));
            }
        }
        return {&labels_[edge->to], std::move(arguments)};
    }

    void copy_block(BlockId block, bool is_header) {
        Label& label = labels_[block];
        if (label.edges.empty()) {
            return;
        }
        builder_.call = old_.blocks[block].call;
        const Terms values = is_header
                                 ? builder_.place_header(label, old_.blocks[block].stays_rolled)
                                 : builder_.place(label);
        auto next = values.begin();
        for (const Value parameter : old_.blocks[block].parameters) {
            if (live_[parameter]) {
                copies_[parameter] = next++->value;
            }
        }
        copy_contents(block);
    }

    void copy_contents(BlockId id) {
        const Block& block = old_.blocks[id];
        for (const Value value : block.nodes) {
            if (live_[value]) {
                Node node = old_[value];
                for (Value& operand : node.in) {
                    operand = copy_of(operand).value;
                }
                builder_.line = node.line;
                copies_[value] = builder_.add(std::move(node)).value;
            }
        }
        builder_.line = block.line;
        if (block.barrier) {
            builder_.barrier(block.is_unseen);
        }
        if (block.edges.size() == 1) {
            const auto [label, arguments] = follow(block.edges.data());
            builder_.jump(*label, arguments);
        } else if (block.edges.size() == 2) {
            const auto if_true = follow(&block.edges[0]), if_false = follow(&block.edges[1]);
            builder_.branch(copy_of(block.condition), *if_true.first, if_true.second,
                            *if_false.first, if_false.second, block.expected);
        }
    }

    Code old_;
    const std::set<BlockId>& unrolled_;
    Loops loops_;
    Builder builder_;
    // For each old value.
    std::vector<std::vector<Value>> passed_;
    std::vector<Value> same_as_;
    std::vector<bool> live_;
    std::vector<Value> copies_;
    std::vector<Label> labels_;
};

} // namespace

void simplify(Code& code, const std::set<BlockId>& unrolled) { Rebuilder(code, unrolled).run(); }

} // namespace kernlet::compiler::flat
