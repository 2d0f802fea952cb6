#include "host_arguments.hpp"

#include "numpy.hpp"
#include "values.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::python {

void HostArguments::add(nb::handle array, const Binding& binding, Argument& argument) {
    const auto fail = [&](std::string_view problem) {
        throw ArgumentError(fmt::format("{}: '{}' is {}, but {}", kernel_.label(), binding.name,
                                        binding.type, problem));
    };
    if (binding.is_pointer && nb::cast<int>(array.attr("ndim")) > 0) {
        fail("the argument is a NumPy array, which has no address on the device.\nMake a buffer "
             "with array(), and pass that.");
    }
    if ((binding.kind == "storage" || binding.kind == "texel_buffer") &&
        kernel_.device().recording()) {
        fail("a graph cannot record a NumPy array for it.\nMake a buffer with array(), and pass "
             "that.");
    }
    if (binding.writable && !nb::cast<bool>(array.attr("flags").attr("writeable"))) {
        fail("the NumPy array is read-only, and the shader may write it.\nPass a copy.");
    }
    if (!binding.writable && !binding.runtime_sized && binding.kind != "texel_buffer") {
        // Of a fixed size, so a value: its bytes if they are laid out right, else its numbers.
        const HostArray host = HostArray::convert(array);
        if (!binding.accepts(host.dtype, host.shape)) {
            argument.content = to_value(array, kernel_, binding);
            return;
        }
        if (host.bytes.size() == binding.min_size && !binding.is_described) {
            argument.content = Value(host.bytes);
            return;
        }
    }
    entries_.push_back({array, &binding, &argument});
}

const Binding* HostArguments::first_storage() const {
    const auto found = std::ranges::find_if(
        entries_, [](const Entry& entry) { return entry.binding->kind == "storage"; });
    return found == entries_.end() ? nullptr : found->binding;
}

void HostArguments::upload(std::span<const Argument> arguments) {
    if (entries_.size() > 1 &&
        std::ranges::any_of(entries_, [](const Entry& entry) { return entry.binding->writable; })) {
        upload_overlapping();
    }
    for (Entry& entry : entries_) {
        const std::optional<std::size_t> strides = entry.binding->strides_position;
        if (!entry.buffer && strides &&
            std::holds_alternative<std::monostate>(arguments[*strides].content) &&
            !HostArray::of(entry.array)) {
            entry.strided = nb::cast<std::optional<Strided>>(helper("_strides", "upload")(
                to_python(kernel_.device()), entry.array, kernel_.label(), entry.binding->name));
        }
        if (!entry.buffer && !entry.strided) {
            const HostArray host = HostArray::convert(entry.array);
            entry.buffer = kernel_.device().array(host.bytes, host.shape, host.dtype);
        }
        *entry.argument = entry.strided ? Argument(*entry.strided) : Argument(entry.buffer.value());
    }
}

// Arrays that share memory become views of one buffer, so that the rule for buffers applies.
void HostArguments::upload_overlapping() {
    nb::list arrays;
    for (const Entry& entry : entries_) {
        arrays.append(nb::make_tuple(entry.binding->name, entry.array, entry.binding->writable));
    }
    const nb::object buffers = helper("_overlap", "upload_overlapping")(to_python(kernel_.device()),
                                                                        kernel_.label(), arrays);
    for (Entry& entry : entries_) {
        entry.buffer = nb::cast<std::optional<Buffer>>(buffers.attr("get")(entry.binding->name));
    }
}

void HostArguments::copy_back() const {
    for (const Entry& entry : entries_) {
        if (!entry.binding->writable || !entry.binding->used) {
            continue;
        }
        if (entry.strided) {
            helper("_strides", "download")(Buffer(entry.strided->memory()), entry.array);
        } else if (entry.buffer) {
            to_numpy(*entry.buffer, entry.array);
        }
    }
}

} // namespace kernlet::python
