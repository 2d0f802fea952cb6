#pragma once

#include "compiler/flat/facts.hpp"

#include <optional>

namespace kernlet::compiler::emit {

/// A row's *interior* is a stretch in which all that depends on the thread's position goes as
/// expected: `x < width` and the bounds checks pass, `min(x + 1, last)` does not clamp, and
/// `x % width` does not wrap. There a kernel makes no such test, and its indices step with the
/// lane.
struct Interior {
    /// The statements of a function that returns how many of the `count` threads from `at` on are
    /// such a stretch. It puts `given` values in the array of that name, which hold for all of
    /// them.
    std::string reach;
    std::size_t given = 0;
    /// What those statements name.
    flat::Code tested;
    /// The kernel as it runs there.
    flat::Code code;
};

/// Nothing where there is nothing to gain. `lanes` run in rows.
std::optional<Interior> find_interior(flat::Code code, const flat::Lanes& lanes);

} // namespace kernlet::compiler::emit
