#pragma once

#include <kernlet/buffer.hpp>
#include <kernlet/shape.hpp>
#include <kernlet/strided.hpp>
#include <kernlet/texture_format.hpp>
#include <kernlet/value.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

namespace kernlet {

class Texture;
struct Argument;

/// What an Argument takes as it is, rather than as a Value.
template <class T>
concept Bindable = std::same_as<T, Buffer> || std::same_as<T, Texture> ||
    std::same_as<T, Sampler> || std::same_as<T, std::nullptr_t> || std::same_as<T, Argument>;
template <class Range>
concept BindableRange =
    std::ranges::input_range<Range> && Bindable<std::ranges::range_value_t<Range>>;

/// One argument of a launch. It refers to a buffer or texture, so it must not outlive the call.
struct Argument {
    using List = std::vector<Argument>;

    /// A default Argument skips its position, as if it had been left out.
    Argument() = default;
    /// An unused binding, or MSL's null pointer.
    Argument(std::nullptr_t) : content(nullptr) {}
    Argument(const Buffer& buffer) : content(&buffer) {}
    Argument(const Strided& array) : content(&array.memory()), strided(&array) {}
    Argument(const Texture& texture) : content(&texture) {}
    Argument(const Sampler& sampler) : content(std::in_place_type<Sampler>, sampler) {}
    /// For an array of bindings.
    template <BindableRange Range>
    Argument(const Range& items)
        : content(std::in_place_type<List>, std::ranges::begin(items), std::ranges::end(items)) {}
    template <std::convertible_to<Value> T>
    requires(!Bindable<std::remove_cvref_t<T>> && !BindableRange<std::remove_cvref_t<T>>)
        Argument(T&& value)
        : content(std::in_place_type<Value>, std::forward<T>(value)) {}

    std::variant<std::monostate, std::nullptr_t, const Buffer*, const Texture*, Sampler, List,
                 Value>
        content;
    /// Set if the buffer is the memory of this array.
    const Strided* strided = nullptr;
    /// Empty for a positional argument.
    std::string_view name;
};

/// An argument by name.
inline Argument arg(std::string_view name, Argument argument) {
    argument.name = name;
    return argument;
}

/// How many threads a launch runs. Make one with `threads` or `groups`.
struct Grid {
    using Counts = std::array<std::int64_t, 3>;

    Counts counts{1, 1, 1};
    bool counts_groups = false;
    /// Three uint32 on the device that stand for the group counts.
    const Buffer* indirect = nullptr;
    std::optional<Counts> group_shape{};

    /// Sets the size of a group, which MSL leaves to the launch.
    Grid group_size(std::int64_t x, std::int64_t y = 1, std::int64_t z = 1) const {
        return {counts, counts_groups, indirect, Counts{x, y, z}};
    }
};

/// In MSL exactly this many threads run. Elsewhere the counts round up to whole groups.
inline Grid threads(std::int64_t x, std::int64_t y = 1, std::int64_t z = 1) { return {{x, y, z}}; }
inline Grid groups(std::int64_t x, std::int64_t y = 1, std::int64_t z = 1) {
    return {{x, y, z}, true};
}
/// Reads the three counts from a uint32 buffer when the launch runs.
inline Grid groups(const Buffer& counts) { return {{1, 1, 1}, true, &counts}; }

} // namespace kernlet
