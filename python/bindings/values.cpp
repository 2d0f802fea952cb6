#include "values.hpp"

#include "numpy.hpp"

#include <fmt/format.h>

namespace kernlet::python {
namespace {

Value from_float(nb::handle object) {
    const double number = PyFloat_AsDouble(object.ptr());
    if (number == -1 && PyErr_Occurred()) {
        throw nb::python_error();
    }
    return number;
}

Value from_int(nb::handle object) {
    int overflow = 0;
    const std::int64_t number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    if (overflow == 0) {
        return number;
    }
    if (std::uint64_t large = 0; nb::try_cast(object, large)) {
        return large;
    }
    return from_float(object);
}

struct Converter {
    const std::function<std::string()>& wanted;

    [[noreturn]] void fail(std::string_view problem) const {
        throw ArgumentError(fmt::format("{}, but {}", wanted(), problem));
    }

    Value convert(nb::handle object, int depth) const {
        // Far deeper than any shader's type, and a list may contain itself.
        constexpr int max_depth = 300;
        PyObject* const pointer = object.ptr();
        if (PyFloat_Check(pointer) || is_numpy_float(object)) {
            return from_float(object);
        }
        if (PyLong_Check(pointer) || is_numpy_integer(object)) {
            try {
                return from_int(object);
            } catch (const nb::python_error&) {
                fail("the argument is an int too large for any type.");
            }
        }
        if (depth > max_depth) {
            fail("the argument is nested without end.");
        }
        if (object.is_none()) {
            return nullptr;
        }
        if (nb::isinstance<Buffer>(object)) {
            return nb::cast<const Buffer&>(object);
        }
        if (PyBytes_Check(pointer)) {
            const auto bytes = nb::borrow<nb::bytes>(object);
            return std::span(static_cast<const std::byte*>(bytes.data()), bytes.size());
        }
        if (PyDict_Check(pointer)) {
            return fields(nb::borrow<nb::dict>(object), depth);
        }
        if (PyList_Check(pointer) || PyTuple_CheckExact(pointer)) {
            Value::List items;
            items.reserve(nb::len(object));
            for (const nb::handle item : object) {
                items.push_back(convert(item, depth + 1));
            }
            return Value(Value::Content(std::move(items)));
        }
        const nb::object plain = helper("_host", "plain")(object);
        if (plain.is_none()) {
            fail(fmt::format("the argument {}{}.\nPass a buffer, an array, a number, a sequence, a "
                             "dict or bytes.",
                             depth > 0 ? "holds " : "is ", describe(object)));
        }
        return convert(plain, depth + 1);
    }

    Value fields(const nb::dict& dict, int depth) const {
        Value::Fields members;
        members.reserve(dict.size());
        for (const auto& [key, item] : dict) {
            members.emplace_back(nb::str(key).c_str(), convert(item, depth + 1));
        }
        return Value(Value::Content(std::move(members)));
    }
};

} // namespace

Value to_value(nb::handle object, const Kernel& kernel, const Binding& binding) {
    const std::function<std::string()> wanted = [&] {
        return fmt::format("{}: '{}' is {}", kernel.label(), binding.name, binding.type);
    };
    return Converter{wanted}.convert(object, 0);
}

Value to_value(nb::handle object, std::string_view wanted) {
    const std::function<std::string()> text = [&] { return std::string(wanted); };
    return Converter{text}.convert(object, 0);
}

} // namespace kernlet::python
