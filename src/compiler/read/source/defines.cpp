#include "compiler/read/source/defines.hpp"

#include "compiler/read/glsl/macros.hpp"
#include "compiler/read/source/source_text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::compiler {

std::vector<std::string> all_defines(Language language, std::string_view text,
                                     const KernelOptions& options) {
    std::map<std::string, std::string> defines;
    if (language == Language::msl) {
        defines = {{"__METAL__", "1"},
                   {"__LITTLE_ENDIAN__", "1"},
                   {"TARGET_OS_OSX", "1"},
                   {"TARGET_OS_IPHONE", "0"},
                   {"TARGET_OS_SIMULATOR", "0"},
                   {"__METAL_VERSION__", "320"},
                   {"__METAL_MACOS__", "1"},
                   {"__HAVE_BFLOAT__", "1"},
                   {"__HAVE_TENSOR__", "1"},
                   {cplusplus, "201703L"},
                   {"__has_attribute(x)", "0"},
                   {"__has_builtin(x)", "0"},
                   {"__has_feature(x)", "0"},
                   {"__has_extension(x)", "0"},
                   {"__has_cpp_attribute(x)", "0"}};
    } else if (language == Language::glsl) {
        defines = glsl::predefined_macros(text);
    }
    for (const auto& [name, value] : options.defines) {
        std::string_view rest = name;
        const auto word = take_word(rest);
        if (word.empty() || is_digit(word[0]) || name.find('=') != name.npos ||
            !(rest.empty() || (rest.starts_with('(') && rest.ends_with(')')))) {
            throw CompileError(fmt::format("the define '{}' needs a name such as TILE_SIZE", name));
        }
        defines[name] =
            without_comments({fmt::format("the define {}", name), normalized(value)}, language);
        std::ranges::replace(defines[name], '\n', ' ');
    }
    std::vector<std::string> result;
    result.reserve(defines.size());
    for (const auto& [name, value] : defines) {
        result.push_back(fmt::format("{}={}", name, trimmed(value)));
    }
    return result;
}

} // namespace kernlet::compiler
