#pragma once

#include "compiler/flat/term.hpp"

#include <map>

namespace kernlet::compiler::flat {

/// Computes the values of a loop for a round other than the one that runs.
class Foresight {
  public:
    /// `parameters` stand for those of the header's that can be foreseen. `before` gives the copy
    /// of a value from before the loop.
    Foresight(const Code& code, BlockId header, const std::vector<bool>& can_foresee,
              std::span<const Term> parameters, Builder& to, std::function<Term(Value)> before);

    Term value_of(Value value) { return results_of(value).at(0); }
    Terms values_of(std::span<const Value> values);
    /// False only if that round cannot take this edge, or with `no_block` for `next` reach the
    /// block.
    Term may_take(BlockId block, BlockId next = no_block);
    /// As `parameters`, for the round after.
    Terms next_parameters(const Edge& back);

  private:
    const Terms& results_of(Value value);

    const Code& code_;
    BlockId header_;
    const std::vector<bool>& can_foresee_;
    Builder& to_;
    std::function<Term(Value)> before_;
    std::map<Value, Terms> known_;
};

} // namespace kernlet::compiler::flat
