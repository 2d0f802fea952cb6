#pragma once

#include "compiler/flat/code.hpp"

namespace kernlet::compiler::flat {

/// How accesses stand to atomics, by which threads learn of each other.
class Protocol {
  public:
    explicit Protocol(const Code& code);

    /// Whether an access is made only where an atomic's result has led to it.
    bool is_informed(Value access) const;
    /// Whether what a load gives decides a branch, or is what a swap expects.
    bool polls(Value load) const;

  private:
    bool is_chosen_by(BlockId block, const std::vector<bool>& values) const;
    /// The values that depend on some, also by way of group memory.
    std::vector<bool> dependents_of(std::vector<bool> values) const;

    const Code& code_;
    std::vector<unsigned> ways_in_;
    std::vector<bool> learnt_;
};

} // namespace kernlet::compiler::flat
