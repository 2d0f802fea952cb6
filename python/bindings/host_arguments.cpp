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
    if (binding.kind == "storage" && kernel_.device().recording()) {
        fail("a graph cannot record a NumPy array for it.\nMake a buffer with array(), and pass "
             "that.");
    }
    if (binding.writable && !nb::cast<bool>(array.attr("flags").attr("writeable"))) {
        fail("the NumPy array is read-only, and the shader may write it.\nPass a copy.");
    }
    if (!binding.writable && !binding.runtime_sized) {
        // Of a fixed size, so a value: its bytes if they are laid out right, else its numbers.
        const HostArray host = HostArray::convert(array);
        if (!binding.accepts(host.dtype, host.shape)) {
            argument.content = to_value(array, kernel_, binding);
            return;
        }
        if (host.bytes.size() == binding.min_size) {
            argument.content = Value(host.bytes);
            return;
        }
    }
    entries_.push_back({array, &binding, &argument});
}

void HostArguments::upload() {
    if (entries_.size() > 1 &&
        std::ranges::any_of(entries_, [](const Entry& entry) { return entry.binding->writable; })) {
        upload_overlapping();
    }
    for (Entry& entry : entries_) {
        if (!entry.buffer) {
            const HostArray host = HostArray::convert(entry.array);
            entry.buffer = kernel_.device().array(host.bytes, host.shape, host.dtype);
        }
        entry.argument->content = &*entry.buffer;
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
        if (entry.buffer && entry.binding->writable && entry.binding->used) {
            to_numpy(*entry.buffer, entry.array);
        }
    }
}

} // namespace kernlet::python
