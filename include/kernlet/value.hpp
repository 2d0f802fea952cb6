#pragma once

#include <kernlet/dtype.hpp>
#include <kernlet/export.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace kernlet {

class Buffer;

/// Host data for a read-only binding. kernlet converts and packs it by the shader's layout.
class Value {
  public:
    using Bytes = std::vector<std::byte>;
    using List = std::vector<Value>;
    using Fields = std::vector<std::pair<std::string, Value>>;
    /// Null for a null pointer.
    using Pointer = std::shared_ptr<const Buffer>;
    using Content =
        std::variant<std::int64_t, std::uint64_t, double, bool, Bytes, List, Fields, Pointer>;

    Value(std::same_as<bool> auto flag) : content(flag) {}
    Value(std::signed_integral auto number) : content(static_cast<std::int64_t>(number)) {}
    template <std::unsigned_integral T>
    requires(!std::same_as<T, bool>) Value(T number)
        : content(static_cast<std::uint64_t>(number)) {}
    Value(std::floating_point auto number) : content(static_cast<double>(number)) {}
    Value(Float16 number) : Value(static_cast<float>(number)) {}
    Value(BFloat16 number) : Value(static_cast<float>(number)) {}
    /// For a pointer in the shader: the buffer's address.
    KERNLET_API Value(const Buffer& buffer);
    Value(std::same_as<std::nullptr_t> auto) : content(Pointer()) {}
    Value(Fields members) : content(std::move(members)) {}
    Value(std::initializer_list<Value> items) : content(List(items)) {}

    /// A range of std::byte is exact bytes. Any other range is a list.
    template <std::ranges::input_range Range> Value(const Range& items) {
        using Item = std::ranges::range_value_t<Range>;
        using Target = std::conditional_t<std::is_same_v<Item, std::byte>, Bytes, List>;
        content = Target(std::ranges::begin(items), std::ranges::end(items));
    }

    /// A plain struct is its bytes, and must have the shader's size.
    template <class T>
    requires(std::is_class_v<T>&& std::is_trivially_copyable_v<T> && !std::ranges::range<T>)
        Value(const T& object)
        : Value(std::as_bytes(std::span(&object, 1))) {}

    explicit Value(Content&& from) : content(std::move(from)) {}

    Content content;
};

/// A struct, packed by name: `fields({{"dt", 0.1f}, {"steps", 4}})`.
inline Value fields(std::initializer_list<std::pair<std::string, Value>> members) {
    return Value::Fields(members); // NOLINT(modernize-return-braced-init-list): braces make a list
}

} // namespace kernlet
