#include "bindings.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <fmt/format.h>

namespace kernlet::python {
namespace {

/// Calls Python. One of kernlet's errors comes back as a C++ Error, which `tune` passes over.
template <class... Arguments> nb::object call(nb::handle function, const Arguments&... arguments) {
    try {
        return Helper{nb::borrow(function)}(arguments...);
    } catch (const nb::python_error& error) {
        if (error.matches(helper("_errors", "Error").function)) {
            throw Error(nb::str(error.value()).c_str());
        }
        throw;
    }
}

/// The settings are Python's own, so C++ gets their texts, and `prepare` the row's number.
nb::tuple tune_rows(nb::handle prepare,
                    const std::vector<std::pair<std::string, std::vector<std::string>>>& texts,
                    nb::handle check, std::optional<Device> device) {
    Space space;
    for (const auto& [name, settings] : texts) {
        space.push_back({name, {settings.begin(), settings.end()}});
    }
    TuneOptions options{.device = std::move(device)};
    if (!check.is_none()) {
        options.check = [check] { return static_cast<bool>(nb::bool_(call(check))); };
    }
    std::size_t next = 0;
    const Tuning tuning =
        tune([&](const Config&) { return [work = call(prepare, next++)] { call(work); }; }, space,
             options);
    nb::list rows;
    for (const Tuning::Row& row : tuning.rows) {
        rows.append(nb::make_tuple(row.seconds, row.error));
    }
    return nb::make_tuple(rows, tuning.str());
}

double time(const Device& device, nb::handle work) {
    if (!PyCallable_Check(work.ptr())) {
        throw ArgumentError(fmt::format(
            "time: work is {}.\nPass a function that queues it, such as lambda: kernel(...).",
            describe(work)));
    }
    return device.time([&] { Helper{nb::borrow(work)}(); });
}

} // namespace

void bind_timing(nb::module_& module, nb::class_<Device>& device) {
    module.def("tune", tune_rows, "prepare"_a, "texts"_a, "check"_a.none(), "device"_a.none());
    device.def(
        "time", time, "work"_a.none(),
        "The median seconds that the device takes for what `work()` queues, after a warm-up.");
}

} // namespace kernlet::python
