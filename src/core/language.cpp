#include <kernlet/error.hpp>
#include <kernlet/source.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace kernlet {
namespace {

// In the order of Language.
constexpr std::array<std::string_view, 6> names{"wgsl", "msl", "spirv", "glsl", "slang", "hlsl"};

} // namespace

std::string_view name_of(Language language) { return names.at(static_cast<std::size_t>(language)); }

Language language_named(std::string_view name) {
    const auto* found = std::ranges::find(names, name);
    if (found == names.end()) {
        throw ArgumentError(fmt::format("There is no language '{}'. The languages are: {}.", name,
                                        fmt::join(names, ", ")));
    }
    return static_cast<Language>(found - names.begin());
}

} // namespace kernlet
