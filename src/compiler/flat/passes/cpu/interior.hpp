#pragma once

#include "compiler/flat/passes/cpu/passes.hpp"

namespace kernlet::compiler::flat {

/// What has to hold in an interior. It may rely on the tests before it.
struct Test {
    /// How `value` stands to `limit` in each thread. A level one is given to the kernel, or else is
    /// a bool that equals `limit`. A multiple is the quotient times `limit`.
    enum Relation : std::uint8_t {
        level,
        all_below,
        none_above,
        all_above,
        none_below,
        never_equal,
        one_quotient,
        one_multiple,
    };

    Relation relation = level;
    Value value = 0, limit = 0;
    bool is_signed = false;
    /// The input that receives the result, if there is one.
    Value given = 0;
    /// What `value` grows by from one thread to the next.
    std::uint32_t step = 0;
};

/// Interior::reach, for tests of the values of `code`.
Code write_reach(const Code& code, const std::vector<Test>& tests);

} // namespace kernlet::compiler::flat
