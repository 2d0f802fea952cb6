#pragma once

#include "compiler/spirv/module.hpp"

namespace kernlet::compiler::passes {

/// NVIDIA's compilers work out how many rounds a loop has from its counter's constant step, as if
/// no arithmetic could wrap. These are the loops that they may miscount so.
struct Miscounts {
    /// A loop whose signed counter may start 2^31 or more from its limit, but whose last value is
    /// known when it begins.
    struct FarStart {
        /// The comparison that alone ends the loop, and which operand is the counter.
        spirv::Id test;
        std::size_t side;
        /// The test's outcome while the loop goes on.
        bool stays_if;
        std::int64_t step;
        /// The counter's first value or its variable, and the one block that leads into the loop.
        spirv::Id start, entry;
    };

    /// The sums that move any other counter which is not understood, or which
    /// - moves away from its limit, as in `for (j = n; j <= n; j--)`,
    /// - can step over the end of its range, and meet the limit on a later pass,
    /// - has so large a step that a few of them overflow, or
    /// - is signed, and may start 2^31 or more from its limit.
    std::set<spirv::Id> steps;
    std::vector<FarStart> far_starts;
};

Miscounts find_miscounts(const spirv::Module& module);

} // namespace kernlet::compiler::passes
