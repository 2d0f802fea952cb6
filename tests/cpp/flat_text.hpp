#pragma once

#include "compiler/flat/code.hpp"

#include <gtest/gtest.h>

namespace kernlet::compiler::flat {

/// Reads a kernel as `print` writes it, valid or not. Its first line may be left out.
Code parse(const std::string& text);

/// Whether `code` is valid, and prints as that text does.
testing::AssertionResult is(const Code& code, const std::string& text);

/// Whether `code` is valid, and a regular expression matches its text so many times.
testing::AssertionResult holds(const Code& code, const std::string& pattern, int times = 1);

} // namespace kernlet::compiler::flat
