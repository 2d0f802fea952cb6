#pragma once

#include "compiler/spirv/flow.hpp"

namespace kernlet::compiler::passes {

/// The least and the most that an integer can be, read with a sign.
struct Range {
    std::int64_t low = 0, high = 0;
};

/// Of an OpIAdd, OpISub or OpIMul on integers of `width` bits. Nothing where that may wrap.
std::optional<Range> combine(spv::Op op, std::optional<Range> a, std::optional<Range> b,
                             std::uint32_t width);

/// Where a module's values come from, through calls and a thread's own variables. It takes no
/// notice of the order of stores, and holds while the functions stay as they are.
class Sources {
  public:
    /// An instruction, and its block's position in its function's Flow.
    struct Site {
        const spirv::Instruction* instruction;
        spirv::Id function;
        std::size_t position;
    };

    explicit Sources(const spirv::Module& module);

    const spirv::Flow& flow_of(spirv::Id function) const { return flows_.at(function); }
    /// Null for a parameter and for a global.
    const Site* definition(spirv::Id value) const;
    /// The thread's own variable that a pointer leads into, or 0. The variables that are passed
    /// for one parameter count as one.
    spirv::Id variable_of(spirv::Id pointer) const;
    /// Each OpStore and OpCopyMemory to it, and its OpVariable if that has an initial value.
    std::span<const Site> writes_to(spirv::Id variable) const;
    /// What is passed for a parameter, or what a function returns.
    std::span<const spirv::Id> passed_as(spirv::Id id) const;
    /// Of an integer, or of each in a vector, where that is easy to see.
    std::optional<Range> range_of(spirv::Id value) const;
    std::optional<Range> range_of(std::span<const spirv::Id> values) const;
    std::optional<std::int64_t> constant(spirv::Id value) const {
        const auto range = range_of(value);
        return range && range->low == range->high ? std::optional(range->low) : std::nullopt;
    }

  private:
    void note(const Site& site, std::vector<Site>& writes);
    std::optional<Range> work_out(const spirv::Instruction& each, std::uint32_t width) const;
    std::optional<Range> range_in(spirv::Id pointer) const;

    const spirv::Module& module_;
    std::map<spirv::Id, spirv::Flow> flows_;
    std::unordered_map<spirv::Id, Site> definitions_;
    /// For a pointer, another that leads into the same variable.
    std::unordered_map<spirv::Id, spirv::Id> bases_;
    std::unordered_map<spirv::Id, std::vector<Site>> writes_;
    std::unordered_map<spirv::Id, std::vector<spirv::Id>> passed_;
    mutable std::unordered_map<spirv::Id, std::optional<Range>> ranges_;
};

} // namespace kernlet::compiler::passes
