#pragma once

#include "compiler/flat/code.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <unordered_map>

namespace kernlet::compiler::flat {

class Builder;

/// A value under construction. term.hpp has its operators.
struct Term {
    Builder* builder = nullptr;
    Value value = 0;

    const Node& node() const;
    Type type() const { return node().type; }
    std::optional<std::uint64_t> constant() const;
};
using Terms = std::vector<Term>;

/// A block that edges can lead to before it is placed.
struct Label {
    /// Each source block, and which of its edges.
    std::vector<std::pair<BlockId, std::size_t>> edges;
    /// Set while it is the header of an open loop.
    BlockId header = no_block;
};

/// Writes a Code from its first block to its last. It folds what is constant, reuses what is
/// computed already, and joins blocks that always follow each other.
class Builder {
  public:
    /// `code` has no block yet.
    explicit Builder(Code& code);
    Builder(const Builder&) = delete;
    Builder& operator=(const Builder&) = delete;

    /// Throws CompileError past the limit on a kernel's size.
    Term add(Node node);
    Term add(Op op, Type type, const Terms& in);
    Term constant(Type type, std::uint64_t bits);
    /// A constant of any type with this value.
    Term number(Type type, double value);
    Term uint(std::uint32_t value) { return constant(Type::u32, value); }
    Term boolean(bool value) { return constant(Type::boolean, value); }
    Term input(std::uint32_t which) {
        return add({.op = Op::input, .type = Type::u32, .which = which});
    }
    /// The region of a kind that a kernel has only one of.
    std::uint32_t region(Region::Kind kind, bool writable = false);
    /// An element of a constant table. `index` lies within it.
    Term look_up(std::span<const std::uint32_t> table, Term index);
    /// Reads the block of parameters. An integer of fewer `bytes` comes as a u32.
    Term from_launch(Type type, std::uint64_t offset, std::uint8_t bytes = 0);
    /// Adds a node to the end of an earlier block, as it is.
    Value append(BlockId earlier, Node node);
    /// Adds a node with `count` results, and gives each.
    Terms add_several(Node node);

    void jump(Label& to, const Terms& arguments = {});
    void branch(Term condition, Label& if_true, const Terms& true_arguments, Label& if_false,
                const Terms& false_arguments, std::optional<bool> expected = {});
    /// Goes on in a new block.
    void cut();
    /// The same, after the group has met.
    void barrier(bool is_unseen = false);
    /// Goes on at a label, and gives what its edges passed. Those edges are used up.
    Terms place(Label& label);
    /// The same for a loop's header: later jumps to it lead back.
    Terms place_header(Label& label, bool stays_rolled = false);
    /// Runs one of two ways, and gives what that gave.
    Terms choose(Term condition, const std::function<Terms()>& if_true,
                 const std::function<Terms()>& if_false, std::optional<bool> expected = {});
    /// Runs `body` on some values, then on what it gives, for as long as the bool that it gives
    /// last is true. Gives the last round's values.
    Terms loop(const Terms& first, const std::function<Terms(const Terms&)>& body,
               bool stays_rolled = false);
    /// Runs `body` for each number below `count`, which is above 0.
    void repeat(std::uint32_t count, const std::function<void(Term)>& body,
                bool stays_rolled = false);

    BlockId block() const { return code.blocks.size() - 1; }
    /// Whether every way to the current block passes this one.
    bool follows(BlockId earlier) const { return dominates_[earlier]; }

    Code& code;
    /// Given to each new node and block.
    std::uint32_t line = 0;
    std::uint32_t call = 0;

  private:
    /// In fold.cpp. It may put `node` in a simpler form instead.
    std::optional<Term> fold(Node& node);
    Block& current() { return code.blocks.back(); }
    void link(Label& to, const Terms& arguments);
    void open(BlockId dominator);
    Term parameter(Type type);

    /// By hash, the nodes that can be reused where their block dominates.
    std::unordered_multimap<std::size_t, Value> reusable_;
    /// The blocks that dominate the current one, in order, and for each block whether it does.
    std::vector<BlockId> dominators_;
    std::vector<bool> dominates_;
};

inline const Node& Term::node() const { return builder->code[value]; }
inline std::optional<std::uint64_t> Term::constant() const {
    return node().op == Op::constant ? std::optional(node().bits) : std::nullopt;
}

/// What a pure node gives for operands of the type `from` with these bits, if that is known here.
std::optional<std::uint64_t> compute(const Node& node, Type from,
                                     std::span<const std::uint64_t> operands);

} // namespace kernlet::compiler::flat
