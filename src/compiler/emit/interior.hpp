#pragma once

#include "compiler/emit/speller.hpp"

namespace kernlet::shader::emit {

/// A row's *interior* is a stretch in which each comparison of the thread's position, such as
/// `x < width` or a bounds check, comes out as expected. A kernel runs there without making them.
///
/// Sets `speller.expected`, and returns the body of a function that says whether the `count`
/// threads from `at` on are such a stretch. That is empty where there is nothing to gain.
std::string find_interior(Speller& speller, const flat::Facts& facts);

} // namespace kernlet::shader::emit
