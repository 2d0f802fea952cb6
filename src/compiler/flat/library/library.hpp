#pragma once

#include "compiler/flat/term.hpp"
#include "core/program.hpp"

#include <map>

namespace kernlet::compiler::flat {

/// The functions that one kernel calls. Each is flat code too.
class Library {
  public:
    using Body = std::function<Terms(const Terms& operands)>;

    explicit Library(Target target) : target(target) {}

    /// Calls a function that is built once for each name and operand types. Where `guard` is false
    /// it does nothing and gives zeros. `body` gets Terms of the function's own Builder. In code
    /// for a vector, bit `i` of `vectors` says that it takes a vector for operand `i`.
    Terms call(std::string_view name, Term guard, const Terms& operands, const Body& body,
               std::uint32_t vectors = 0);

    const Target target;

  private:
    std::map<std::string, std::shared_ptr<const Code>> functions_;
};

} // namespace kernlet::compiler::flat
