#pragma once

#include "compiler/emit/speller.hpp"
#include "core/sites.hpp"

namespace kernlet::compiler::emit {

/// Shows a debugger the shader's own lines and functions, where the code keeps its calls.
///
/// The statements of each block move into a C++ function with the name of the shader's, inside one
/// for each of its callers. The compiler inlines them again, and records that it did.
class Frames {
  public:
    Frames(const Speller& speller, const Sites& sites) : spell_(speller), sites_(sites) {}

    /// What stands before a node's statement.
    std::string place_of(Value value);
    /// What stands in for the statements of a block.
    std::string enclose(BlockId block, std::string statements);
    /// The functions, which need `State`.
    std::string definitions() const;

  private:
    /// The user's calls that lead to a block, the innermost first.
    std::vector<const Call*> stack_of(BlockId block) const;
    std::string directive(std::uint32_t line) const;

    const Speller& spell_;
    const Sites& sites_;
    std::map<BlockId, std::string> definitions_;
    /// The line that was written last, and the calls that have been entered.
    std::uint32_t line_ = 0;
    std::set<const Call*> entered_;
};

} // namespace kernlet::compiler::emit
