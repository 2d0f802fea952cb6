#pragma once

#include <kernlet/source.hpp>

#include <string>

namespace kernlet::shader {

/// Preprocessed WGSL or GLSL with the spellings that naga wants. Every line keeps its number.
std::string respelt_for_naga(std::string_view text, Language language);

/// For GLSL that naga refused: which of naga's gaps it touches, and what to do.
std::string glsl_advice(std::string_view text);

} // namespace kernlet::shader
