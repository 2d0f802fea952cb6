// From blocks that branch freely to nested selections and loops.
//
// A block with one way in lies inside the branch that leads to it. Any other *follows* the nearest
// block that all its ways pass, once that block's construct has ended. A thread on its way there
// sets the block's flag, and skips the followers before it. So threads meet at the first block in
// the source's order that they have in common.

#include <algorithm>
#include <set>

#include "compiler/read/llvm/draft.hpp"
#include "compiler/spirv/builder.hpp"

namespace kernlet::compiler::llvm {
namespace {

using spirv::literal;
/// The blocks that the threads here are on their way to.
using Pending = std::set<std::uint32_t>;

class Structurer {
  public:
    Structurer(Draft& draft, spirv::Function& function)
        : draft_(draft), blocks_(draft.blocks), module_(draft.module), code_(module_, function),
          nodes_(blocks_.size()) {
        find_loops();
        find_followers();
    }

    void run() {
        label(module_.new_id());
        write(0, none);
        if (is_open_) {
            code_.add(spv::OpReturn);
        }
        std::vector<spirv::Instruction> all{code_.function.code.front()};
        std::ranges::move(draft_.variables, std::back_inserter(all));
        for (spirv::Instruction& each : std::span(code_.function.code).subspan(1)) {
            const auto kept = kept_.find(each.result);
            all.push_back(std::move(each));
            if (kept != kept_.end()) {
                all.push_back({spv::OpStore, 0, 0, {kept->second, kept->first}});
            }
        }
        code_.function.code = std::move(all);
    }

  private:
    struct Node {
        /// The innermost loop that holds it, other than one that it starts.
        std::uint32_t loop = none;
        bool follows = false;
        /// Those after the block, and for a loop's first block those after the loop.
        std::vector<std::uint32_t> followers, after_loop;
        Id flag = 0;
        // Of a loop.
        Id merge = 0, latch = 0;
        Pending exits;
    };

    bool starts_loop(std::uint32_t block) const { return blocks_[block].loop_end != none; }
    bool contains(std::uint32_t loop, std::uint32_t block) const {
        return loop == none || (block >= loop && block <= blocks_[loop].loop_end);
    }
    bool only_ends(std::uint32_t block) const {
        const Draft::Block& it = blocks_[block];
        return it.code.empty() &&
               (it.targets[0] == none || (it.condition == 0 && ends_[it.targets[0]]));
    }

    void find_loops() {
        std::uint32_t open = none;
        for (std::uint32_t id = 0; id < blocks_.size(); ++id) {
            while (!contains(open, id)) {
                open = nodes_[open].loop;
            }
            nodes_[id].loop = open;
            open = starts_loop(id) ? id : open;
        }
        for (std::uint32_t id = blocks_.size(); id-- > 1;) {
            ends_[id] = only_ends(id);
        }
    }

    /// The block or loop beside `target` that holds `block`.
    std::uint32_t beside(std::uint32_t target, std::uint32_t block) const {
        while (nodes_[block].loop != nodes_[target].loop && block != nodes_[target].loop) {
            block = nodes_[block].loop;
        }
        return block;
    }

    void find_followers() {
        std::vector<std::uint32_t> ways(blocks_.size());
        for (std::uint32_t id = 0; id < blocks_.size(); ++id) {
            for (const std::uint32_t target : blocks_[id].targets) {
                if (target != none && target > id) {
                    ++ways[target];
                }
            }
        }
        for (std::uint32_t id = 1; id < blocks_.size(); ++id) {
            Node& node = nodes_[id];
            const std::uint32_t parent = beside(id, blocks_[id].dominator);
            const bool is_after_loop = starts_loop(parent) && parent != node.loop;
            node.follows = !ends_[id] && (ways[id] > 1 || is_after_loop);
            if (node.follows) {
                (is_after_loop ? nodes_[parent].after_loop : nodes_[parent].followers)
                    .push_back(id);
            }
        }
    }

    void label(Id id) {
        code_.label(id);
        is_open_ = true;
        if (call_ != 0) {
            module_.call_of_block[id] = call_;
        }
    }

    void jump(Id target) {
        if (std::exchange(is_open_, false)) {
            code_.add(spv::OpBranch, {target});
        }
    }

    void set_flag(std::uint32_t block, bool value) {
        Id& flag = nodes_[block].flag;
        flag = flag != 0 ? flag : draft_.new_variable(draft_.boolean);
        code_.add(spv::OpStore, {flag, draft_.truth(value)});
    }

    /// A value whose construct has ended comes from a variable.
    Id use(Id value) {
        const auto home = homes_.find(value);
        if (home == homes_.end() || are_open_[home->second]) {
            return value;
        }
        Id& variable = kept_[value];
        variable = variable != 0 ? variable : draft_.new_variable(module_.type_of(value));
        return code_.load(variable);
    }

    template <class Write> Pending nested(Write write) {
        const std::size_t outer = std::exchange(construct_, are_open_.size());
        are_open_.push_back(true);
        Pending pending = write();
        are_open_[std::exchange(construct_, outer)] = false;
        return pending;
    }

    void write_code(Draft::Block& block) {
        if (block.call != call_) {
            call_ = block.call;
            const Id next = module_.new_id();
            jump(next);
            label(next);
        }
        for (spirv::Instruction& each : block.code) {
            code_.line = each.line;
            for (spirv::Operand& operand : each.operands) {
                operand.word = operand.is_id ? use(operand) : operand.word;
            }
            each.guard = use(each.guard);
            if (each.result != 0) {
                homes_[each.result] = construct_;
            }
            code_.keep(std::move(each));
        }
        code_.line = block.line != 0 ? block.line : code_.line;
    }

    /// Whether SPIR-V has a branch of its own for this way.
    bool is_direct(std::uint32_t target, std::uint32_t loop) const {
        return ends_[target] || target == loop || !contains(loop, target);
    }

    void leave(std::uint32_t target, std::uint32_t loop) {
        if (ends_[target]) {
            code_.add(spv::OpReturn);
            is_open_ = false;
        } else if (target == loop) {
            jump(nodes_[loop].latch);
        } else {
            set_flag(target, true);
            nodes_[loop].exits.insert(target);
            jump(nodes_[loop].merge);
        }
    }

    Pending go(std::uint32_t target, std::uint32_t loop) {
        if (is_direct(target, loop)) {
            leave(target, loop);
            return {};
        }
        if (nodes_[target].follows) {
            set_flag(target, true);
            return {target};
        }
        return write(target, loop);
    }

    /// Writes `if (condition) { first } else { second }`. If no thread comes out of `first`, or
    /// there is no `second`, what follows the selection is left to the caller.
    template <class First, class Second>
    Pending selection(Id condition, bool holds, First first, Second second, bool& has_second) {
        const Id inside = module_.new_id(), other = module_.new_id();
        const std::size_t head = code_.function.code.size();
        code_.add(spv::OpSelectionMerge, {other, literal(spv::SelectionControlMaskNone)});
        code_.add(spv::OpBranchConditional,
                  {condition, holds ? inside : other, holds ? other : inside});
        label(inside);
        Pending pending = nested(first);
        has_second &= is_open_;
        const Id merge = has_second ? module_.new_id() : other;
        jump(merge);
        if (has_second) {
            code_.function.code[head].operands[0] = merge;
            label(other);
            pending.merge(nested(second));
            jump(merge);
        }
        label(merge);
        return pending;
    }

    template <class Write> Pending if_flagged(std::uint32_t block, Write write) {
        bool has_second = false;
        return selection(
            code_.load(nodes_[block].flag), true, write, [] { return Pending(); }, has_second);
    }

    Pending write_loop(std::uint32_t first) {
        Node& loop = nodes_[first];
        const Id header = module_.new_id(), body = module_.new_id();
        loop.merge = module_.new_id();
        loop.latch = module_.new_id();
        jump(header);
        label(header);
        code_.add(spv::OpLoopMerge, {loop.merge, loop.latch, literal(spv::LoopControlMaskNone)});
        jump(body);
        label(body);
        nested([&] { return write(first, first); });
        label(loop.latch);
        jump(header);
        label(loop.merge);
        Pending pending;
        for (const std::uint32_t target : loop.exits) {
            if (!is_direct(target, loop.loop)) {
                pending.insert(target);
            } else if (target == *loop.exits.rbegin() && pending.empty()) {
                leave(target, loop.loop);
            } else {
                if_flagged(target, [&] { return go(target, loop.loop); });
            }
        }
        if (loop.exits.empty()) {
            code_.add(spv::OpReturn);
            is_open_ = false;
        }
        return pending;
    }

    /// Writes a block, and all that only it leads to. `loop` is the innermost one that is open.
    Pending write(std::uint32_t first, std::uint32_t loop) {
        Pending pending;
        // The followers that are still to come, the first last.
        std::vector<std::uint32_t> followers;
        const auto expect = [&](const std::vector<std::uint32_t>& more) {
            for (auto each = more.rbegin(); each != more.rend(); ++each) {
                set_flag(followers.emplace_back(*each), false);
            }
        };
        for (std::uint32_t next = first; next != none || !followers.empty();) {
            if (next == none) {
                next = followers.back();
                followers.pop_back();
                if (pending.erase(next); !pending.empty()) {
                    const std::uint32_t skippable = std::exchange(next, none);
                    pending.merge(if_flagged(skippable, [&] { return write(skippable, loop); }));
                }
            } else if (starts_loop(next) && next != loop) {
                expect(nodes_[next].after_loop);
                pending = write_loop(std::exchange(next, none));
            } else {
                expect(nodes_[next].followers);
                next = write_block(next, loop, pending);
            }
        }
        return pending;
    }

    /// Gives the block that all threads here go on to, if there is one.
    std::uint32_t write_block(std::uint32_t id, std::uint32_t loop, Pending& pending) {
        Draft::Block& block = blocks_[id];
        write_code(block);
        const std::uint32_t first = block.targets[0];
        std::uint32_t target = block.targets[1];
        if (first == none) {
            code_.add(spv::OpReturn);
            is_open_ = false;
            return none;
        }
        if (block.condition == 0) {
            target = first;
        } else {
            const bool swaps = is_direct(target, loop) && !is_direct(first, loop);
            const std::uint32_t inside = swaps ? std::exchange(target, first) : first;
            bool has_second = true;
            pending = selection(
                use(block.condition), !swaps, [&] { return go(inside, loop); },
                [&] { return go(target, loop); }, has_second);
            if (has_second) {
                return none;
            }
        }
        if (is_direct(target, loop) || nodes_[target].follows) {
            pending = go(target, loop);
            return none;
        }
        return target;
    }

    Draft& draft_;
    std::vector<Draft::Block>& blocks_;
    spirv::Module& module_;
    spirv::Builder code_;
    std::vector<Node> nodes_;
    /// For each block, whether a thread that comes there has nothing left to do.
    std::vector<bool> ends_ = std::vector<bool>(blocks_.size());
    /// Whether the last block still lacks its branch.
    bool is_open_ = false;
    std::uint32_t call_ = 0;
    std::size_t construct_ = 0;
    std::vector<bool> are_open_{true};
    /// For each value its construct, and if it is used after that, its variable.
    std::unordered_map<Id, std::size_t> homes_;
    std::unordered_map<Id, Id> kept_;
};

} // namespace

void structure(Draft& draft, spirv::Function& function) { Structurer(draft, function).run(); }

} // namespace kernlet::compiler::llvm
