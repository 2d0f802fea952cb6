#pragma once

#include "compiler/emit/frames.hpp"
#include "compiler/emit/speller.hpp"
#include "compiler/emit/watcher.hpp"

namespace kernlet::compiler::emit {

/// The statements of the function that runs one vector of threads, or one thread.
///
/// On cpu a barrier returns true from that function, which the launcher calls again with the same
/// `State& s` once the rest of the group has come that far.
struct Body {
    std::string statements;
    /// The members of State that keep values over a barrier.
    std::string kept;
};

Body write_body(Speller& speller, Watcher& watcher, Frames& frames);

} // namespace kernlet::compiler::emit
