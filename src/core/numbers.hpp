#pragma once

#include <kernlet/value.hpp>

#include <cstddef>
#include <string>

namespace kernlet {

/// Writes `value` as a real scalar. Says whether it is a number that the scalar can hold: floats
/// may round, but not overflow.
bool store_number(Scalar scalar, const Value& value, std::byte* out);

/// Such as "the number 2.5" or "a sequence of 3", for errors.
std::string describe(const Value& value);

} // namespace kernlet
