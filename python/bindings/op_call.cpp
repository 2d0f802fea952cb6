#include "op_call.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::python {

struct OpCall::Signature {
    explicit Signature(std::string_view spelling)
        : text(spelling), name(spelling.substr(0, spelling.find('('))) {
        for (std::string_view rest = spelling.substr(name.size() + 1); !rest.empty();) {
            const std::string_view parameter = rest.substr(0, rest.find(", "));
            rest.remove_prefix(std::min(parameter.size() + 2, rest.size()));
            if (parameter == "*") {
                positional = parameters.size();
            } else {
                required += parameter.find('=') == std::string_view::npos;
                parameters.emplace_back(parameter.substr(0, parameter.find('=')));
            }
        }
    }

    std::string text;
    std::string name;
    std::vector<std::string> parameters;
    std::size_t required = 0;
    std::size_t positional = 0;
};

void OpCall::define(nb::module_& module, std::string_view signature, const char* doc,
                    std::function<Buffer(const OpCall&)> body) {
    const auto parsed = std::make_shared<const Signature>(signature);
    module.def(
        parsed->name.c_str(),
        [parsed, body = std::move(body)](const nb::args& positional, const nb::kwargs& named) {
            const OpCall call(*parsed, positional, named);
            Buffer result = body(call);
            return call.has(call.values_.size() - 1) ? nb::borrow(call.values_.back())
                                                     : nb::cast(std::move(result));
        },
        nb::sig(fmt::format("def {} -> Buffer", signature).c_str()), doc);
}

OpCall::OpCall(const Signature& signature, const nb::args& positional, const nb::kwargs& named)
    : signature_(signature), values_(signature.parameters.size()) {
    if (positional.size() > signature.positional) {
        fail(fmt::format("there are {} positional arguments", positional.size()));
    }
    for (std::size_t place = 0; place < positional.size(); ++place) {
        values_[place] = positional[place];
    }
    for (const auto& [key, value] : named) {
        const auto name = nb::cast<std::string_view>(key);
        const auto place = static_cast<std::size_t>(std::ranges::find(signature.parameters, name) -
                                                    signature.parameters.begin());
        if (place == values_.size()) {
            fail(fmt::format("there is no argument '{}'", name));
        }
        if (values_[place]) {
            fail(fmt::format("'{}' is given twice", name));
        }
        values_[place] = value;
    }
    for (std::size_t place = 0; place < signature.required; ++place) {
        if (!values_[place]) {
            fail(fmt::format("'{}' is missing", signature.parameters[place]));
        }
    }
}

void OpCall::fail(std::string_view problem) const {
    throw ArgumentError(
        fmt::format("{}: {}.\nCall it as {}.", signature_.name, problem, signature_.text));
}

const Buffer& OpCall::buffer(std::size_t place) const {
    if (!nb::isinstance<Buffer>(values_[place])) {
        throw ArgumentError(fmt::format("{} takes buffers, but '{}' is {}.\nMake one with "
                                        "dev.array(data) or dev.from_dlpack(tensor).",
                                        signature_.name, signature_.parameters[place],
                                        describe(values_[place])));
    }
    return nb::cast<const Buffer&>(values_[place]);
}

bool OpCall::flag(std::size_t place) const {
    if (!has(place)) {
        return false;
    }
    if (!PyNumber_Check(values_[place].ptr()) || nb::isinstance<Buffer>(values_[place])) {
        fail(fmt::format("'{}' must be True or False, but it is {}", signature_.parameters[place],
                         describe(values_[place])));
    }
    return static_cast<bool>(nb::bool_(values_[place]));
}

ops::Axes OpCall::axes(std::size_t place) const {
    if (!has(place)) {
        return {};
    }
    const nb::handle given = values_[place];
    ops::Axes axes;
    auto& list = axes.list.emplace();
    for (const nb::handle axis :
         nb::isinstance<nb::tuple>(given) ? nb::borrow<nb::tuple>(given) : nb::make_tuple(given)) {
        if (!PyIndex_Check(axis.ptr()) || PyBool_Check(axis.ptr())) {
            fail(fmt::format("axis must be an int, a tuple of ints or None, but it is {}",
                             nb::repr(given).c_str()));
        }
        list.push_back(to_integer(axis, "axis"));
    }
    return axes;
}

std::optional<Buffer> OpCall::out() const {
    const std::size_t place = values_.size() - 1;
    return has(place) ? std::optional(buffer(place)) : std::nullopt;
}

} // namespace kernlet::python
