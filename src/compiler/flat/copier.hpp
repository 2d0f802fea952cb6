#pragma once

#include "compiler/flat/term.hpp"

#include <map>
#include <utility>

namespace kernlet::compiler::flat {

/// Writes code again into a Builder that has its regions. A pass overrides what it changes.
class Copier {
  public:
    Copier(const Code& from, Builder& to);
    Copier(const Copier&) = delete;
    Copier& operator=(const Copier&) = delete;
    virtual ~Copier() = default;

    /// Goes on in the Builder's current block, and ends in the copy of the last. Gives the operands
    /// of `result`, which it leaves out.
    Terms run();

  protected:
    /// What stands for a node. Those that belong to no block come first of all.
    virtual Terms translate(Value value) { return copy(value, operands_of(value)); }
    /// Comes after those, and before the first block.
    virtual void begin() {}
    /// Places a block's label, if any edge leads there, and copies the block.
    virtual void copy_block(BlockId id);
    virtual void copy_branch(BlockId id);
    /// Where the copy of a block's edge leads.
    virtual Label& target_of(BlockId /*id*/, const Edge& edge) { return labels[edge.to]; }
    /// A value that has no copy on some way here. By default it comes from a variable, so that the
    /// code then needs `promote_variables`.
    virtual Term recall(Value value);

    void define_ambient();
    Term read(Value value);
    Terms read(std::span<const Value> values);
    Terms operands_of(Value value) { return read(from[value].in); }
    /// The same node on other operands.
    Terms copy(Value value, const Terms& operands);
    /// Says what stands for a node, or for each of its results, from the current block on.
    void define(Value value, const Terms& results);
    /// Goes on at a block's label, and gives what its edges passed.
    Terms place_block(BlockId id);
    /// Ends the current block with the copy of one of a block's edges.
    void follow(BlockId id, const Edge& edge) {
        to.jump(target_of(id, edge), read(edge.arguments));
    }
    void define_parameters(BlockId id, std::span<const Term> values);
    void copy_nodes(BlockId id);
    /// A load of the variable that belongs to a value, or with `stored` a store.
    Node variable(Value value, std::optional<Term> stored = {});

    struct Copy {
        Term term;
        BlockId block = 0;
    };

    const Code& from;
    Builder& to;
    const Loops loops;
    std::vector<Label> labels;
    /// For each value, its last copy.
    std::vector<Copy> copies;

  private:
    /// The copies that a later one has replaced, and that are not in their variables yet.
    std::multimap<Value, Copy> replaced_;
    std::vector<bool> is_stored_;
    std::multimap<Value, Value> extracts_;
    std::optional<std::uint32_t> variables_;
    Terms results_;
};

/// Takes the blocks out of `code`, for a pass that writes it anew.
inline Code take(Code& code) { return std::exchange(code, Code(Outline(code))); }

/// Writes a kernel or a function anew with a Copier, which is made from the old code, a Builder and
/// the `options`.
template <class Pass, class... Options> void rewrite_with(Code& code, Options&&... options) {
    const Code old = take(code);
    Builder builder(code);
    const Terms results = Pass(old, builder, std::forward<Options>(options)...).run();
    if (!code.name.empty()) {
        builder.add(Op::result, Type::none, results);
    }
}

/// What stands for a node on these operands; nothing to leave it as it is.
using Change = std::function<std::optional<Terms>(Builder&, const Node&, const Terms& operands)>;

/// Copies `code` to where the Builder stands, with a change. Gives the operands of its `result`.
Terms include(Builder& builder, const Code& code, const Change& change);
/// Makes a change throughout a kernel or a function.
void rewrite(Code& code, const Change& change);
/// Runs a pass on a kernel, and on a copy of each function that it reaches.
void with_functions(Code& code, const std::function<void(Code&)>& pass);

} // namespace kernlet::compiler::flat
