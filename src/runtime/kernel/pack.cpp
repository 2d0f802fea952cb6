#include "runtime/kernel/pack.hpp"

#include "runtime/device/device_state.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/kernel/layout.hpp"
#include "runtime/memory/storage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

namespace kernlet::runtime {
namespace {

using compiler::Type;
using Kind = Type::Kind;

/// Where in an argument a value lies. It is spelt out only for an error.
struct Path {
    const KernelState& kernel;
    Work& work;
    const Path* parent = nullptr;
    std::string_view name;
    std::size_t index = 0;

    Path field(std::string_view field_name) const { return {kernel, work, this, field_name}; }
    Path item(std::size_t position) const { return {kernel, work, this, {}, position}; }

    std::string str() const {
        if (!parent) {
            return std::string(name);
        }
        return name.empty() ? fmt::format("{}[{}]", parent->str(), index)
                            : fmt::format("{}.{}", parent->str(), name);
    }

    [[noreturn]] void fail(const Type& type, std::string_view problem) const {
        kernel.fail("'{}' is {}, but {}", str(), type.name, problem);
    }
    [[noreturn]] void fail(const Type& type, const Value& value, std::string_view fix) const {
        fail(type, fmt::format("the argument is {}.\n{}", describe(value), fix));
    }
};

bool is_number(const Value& value) {
    return std::visit(
        [](const auto& held) { return std::is_arithmetic_v<std::decay_t<decltype(held)>>; },
        value.content);
}

const Value* find_field(const Value::Fields& fields, std::string_view name) {
    const auto found = std::ranges::find(fields, name, &Value::Fields::value_type::first);
    return found == fields.end() ? nullptr : &found->second;
}

bool wraps_array(const Type& type) {
    return type.members.size() == 1 && type.members[0].type->kind == Kind::array &&
           type.members[0].type->length == 0;
}

/// Whether `value` is one element of the runtime-sized `array` rather than a list of them, as a
/// number or a dict is for an MSL pointer.
bool is_lone_element(const Type& array, const Value& value) {
    const Type* element = array.element.get();
    const Value* item = &value;
    for (;; element = element->element.get()) {
        const auto* list = std::get_if<Value::List>(&item->content);
        if (!list) {
            return !std::holds_alternative<Value::Bytes>(item->content);
        }
        if (list->empty() || element->kind != Kind::array) {
            return false;
        }
        item = &list->front();
    }
}

/// The number of elements that `value` gives the runtime-sized array at the end of `type`.
/// A value of the wrong form gives 0, and `write` reports it.
std::uint64_t tail_length(const Type& type, const Value& value) {
    const auto* list = std::get_if<Value::List>(&value.content);
    if (type.kind == Kind::array) {
        if (const auto* bytes = std::get_if<Value::Bytes>(&value.content)) {
            return (bytes->size() + type.stride - 1) / type.stride;
        }
        return is_lone_element(type, value) ? 1 : list->size();
    }
    const compiler::Member& last = type.members.back();
    if (const auto* fields = std::get_if<Value::Fields>(&value.content)) {
        const Value* field = find_field(*fields, last.name);
        return field ? tail_length(*last.type, *field) : 0;
    }
    if (wraps_array(type)) {
        return tail_length(*last.type, value);
    }
    return list && list->size() == type.members.size() ? tail_length(*last.type, list->back()) : 0;
}

void write(const Type& type, const Value& value, std::byte* out, const Path& path);

void write_address(const Type& type, const Buffer& buffer, std::byte* out, const Path& path) {
    Storage& storage = *buffer.storage();
    if (storage.device != path.kernel.device) {
        path.fail(type, fmt::format("the buffer is on {} and the kernel on {}.\nCreate both on one "
                                    "device.",
                                    storage.device->id, path.kernel.device->id));
    }
    const DType& dtype = buffer.dtype();
    if (type.target && dtype.is_scalar() && dtype != *type.target && dtype != Scalar::uint8) {
        path.fail(type, fmt::format("the buffer holds {}.\nCreate it with the dtype {}, or view() "
                                    "it as uint8.",
                                    dtype.str(), name_of(*type.target)));
    }
    const std::uint64_t address = buffer.address();
    path.work.use(storage, buffer.offset(), buffer.nbytes(), false);
    std::memcpy(out, &address, sizeof address);
}

void write_scalar(const Type& type, const Value& value, std::byte* out, const Path& path) {
    if (!store_number(type.scalar, value, out)) {
        path.fail(type, value,
                  type.is_pointer ? "Pass a buffer, its address or None."
                  : is_number(value)
                      ? fmt::format("Pass a number that {} can hold.", name_of(type.scalar))
                      : "Pass a number.");
    }
}

void write_array(const Type& type, const Value& value, std::byte* out, const Path& path) {
    if (type.length == 0 && is_lone_element(type, value)) {
        write(*type.element, value, out, path.item(0));
        return;
    }
    const auto* list = std::get_if<Value::List>(&value.content);
    if (!list || (type.length > 0 && list->size() != type.length)) {
        path.fail(type, value, fmt::format("Pass a sequence of {}.", type.length));
    }
    for (std::size_t i = 0; i < list->size(); ++i) {
        write(*type.element, (*list)[i], out + i * type.stride, path.item(i));
    }
}

std::string field_names(const Type& type) {
    std::vector<std::string_view> names;
    for (const compiler::Member& member : type.members) {
        names.emplace_back(member.name);
    }
    return fmt::to_string(fmt::join(names, ", "));
}

void write_fields(const Type& type, const Value::Fields& fields, std::byte* out, const Path& path) {
    for (const auto& [name, field] : fields) {
        if (std::ranges::find(type.members, name, &compiler::Member::name) == type.members.end()) {
            path.fail(type, fmt::format("it has no field '{}'.\nIts fields are: {}.", name,
                                        field_names(type)));
        }
        if (find_field(fields, name) != &field) {
            path.fail(type, fmt::format("the argument gives the field '{}' twice.", name));
        }
    }
    for (const compiler::Member& member : type.members) {
        const Value* field = find_field(fields, member.name);
        if (!field) {
            path.fail(type, fmt::format("the argument lacks the field '{}'.\nIts fields are: {}.",
                                        member.name, field_names(type)));
        }
        write(*member.type, *field, out + member.offset, path.field(member.name));
    }
}

void write_struct(const Type& type, const Value& value, std::byte* out, const Path& path) {
    const auto* list = std::get_if<Value::List>(&value.content);
    const auto* fields = std::get_if<Value::Fields>(&value.content);
    if (type.members.empty()) {
        path.fail(type, value,
                  fmt::format("Its members have no names here, so pass its {} bytes.", type.size));
    } else if (fields) {
        write_fields(type, *fields, out, path);
    } else if (wraps_array(type) ||
               (type.members.size() == 1 &&
                (is_number(value) || std::holds_alternative<Value::Pointer>(value.content)))) {
        write(*type.members[0].type, value, out + type.members[0].offset, path);
    } else if (list && list->size() == type.members.size()) {
        for (std::size_t i = 0; i < list->size(); ++i) {
            const compiler::Member& member = type.members[i];
            write(*member.type, (*list)[i], out + member.offset, path.field(member.name));
        }
    } else {
        path.fail(type, value, fmt::format("Pass its fields by name: {}.", field_names(type)));
    }
}

void write(const Type& type, const Value& value, std::byte* out, const Path& path) {
    if (const auto* bytes = std::get_if<Value::Bytes>(&value.content)) {
        const bool open = type.kind == Kind::array && type.length == 0;
        if (open ? bytes->size() % type.stride != 0 : bytes->size() != type.size) {
            path.fail(type, value,
                      open ? fmt::format("Pass a multiple of {} bytes.", type.stride)
                           : fmt::format("Pass exactly {} bytes.", type.size));
        }
        std::ranges::copy(*bytes, out);
        return;
    }
    if (const auto* pointer = std::get_if<Value::Pointer>(&value.content);
        pointer && holds_address(type)) {
        return *pointer ? write_address(type, **pointer, out, path) : void();
    }
    switch (type.kind) {
    case Kind::scalar: return write_scalar(type, value, out, path);
    case Kind::array: return write_array(type, value, out, path);
    case Kind::structure: return write_struct(type, value, out, path);
    }
}

} // namespace

bool holds_address(const Type& type) {
    return type.kind == Kind::scalar
               ? type.scalar == Scalar::uint64
               : type.vector_or_matrix && type.size == 8 && type.element->kind == Kind::scalar &&
                     type.element->scalar == Scalar::uint32;
}

std::span<const std::byte> pack(const KernelState& kernel, std::size_t position, const Value& value,
                                Work& work) {
    const Layout& layout = *kernel.bindings[position].layout;
    const Path path{kernel, work, nullptr, kernel.bindings[position].name};
    const auto* bytes = std::get_if<Value::Bytes>(&value.content);
    if (bytes && layout.tail()) {
        if (!layout.fits(Scalar::uint8, bytes->size())) {
            path.fail(layout.type(), layout.explain(Scalar::uint8, bytes->size()));
        }
        return *bytes;
    }
    const std::uint64_t size =
        layout.size_with(layout.tail() ? tail_length(layout.type(), value) : 0);
    auto* out = static_cast<std::byte*>(work.arena().allocate(std::max<std::uint64_t>(size, 1)));
    std::memset(out, 0, size);
    write(layout.type(), value, out, path);
    return {out, size};
}

} // namespace kernlet::runtime
