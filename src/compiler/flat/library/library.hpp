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
    /// it gives zeros. `body` gets Terms of the function's own Builder. On cpu it runs on every
    /// lane of a vector if it runs on any, so it must be safe for all operands.
    Terms call(std::string_view name, Term guard, const Terms& operands, const Body& body);

    const Target target;

  private:
    std::map<std::string, std::shared_ptr<const Code>> functions_;
};

} // namespace kernlet::compiler::flat
