#include "bindings.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>

#include <fmt/format.h>

namespace kernlet::python {
namespace {

template <class T> nb::object enter(nb::handle self) {
    nb::cast<const T&>(self).begin();
    return nb::borrow(self);
}

} // namespace

void bind_graph(nb::module_& module, nb::class_<Device>& device) {
    nb::class_<Graph>(
        module, "Graph", nb::is_weak_referenceable(),
        "Recorded launches and copies. It keeps, and always replays on, the buffers that\n"
        "it recorded.")
        .def("__enter__", enter<Graph>)
        .def(
            "__exit__",
            [](const Graph& self, nb::handle type, nb::handle, nb::handle) {
                type.is_none() ? self.end() : self.cancel();
            },
            nb::arg().none(), nb::arg().none(), nb::arg().none())
        .def(
            "__call__", [](const Graph& self) { return to_python(self()); }, "Queue a replay.")
        .def("__repr__",
             [](const Graph& self) { return fmt::format("<Graph of {} commands>", self.size()); });

    nb::class_<Profile::Entry>(module, "ProfileEntry", "One launch or copy.")
        .def_ro("name", &Profile::Entry::name)
        .def_ro("start", &Profile::Entry::start, "Seconds from the start of the first entry.")
        .def_ro("seconds", &Profile::Entry::seconds)
        .def("__repr__", [](const Profile::Entry& self) {
            return fmt::format("<{}: {:g} s>", self.name, self.seconds);
        });

    nb::class_<Profile>(module, "Profile",
                        "The time that each launch and copy took, by the device's clock.")
        .def("__enter__", enter<Profile>)
        .def("__exit__", [](const Profile& self, const nb::args&) { self.end(); })
        .def_prop_ro("entries", &Profile::entries, nb::rv_policy::copy,
                     "In queue order. Waits for the work.")
        .def("save", &Profile::save, "path"_a, "Write a trace that Perfetto opens.")
        .def("__str__", &Profile::str)
        .def("_repr_html_",
             [](nb::handle self) { return helper("_display", "profile_html")(self); })
        .def("__repr__", [](nb::handle self) { return helper("_display", "profile_text")(self); });

    device.def(
        "record", [](const Device& self) { return self.record(); },
        "`with dev.record() as graph:` captures this thread's launches and buffer copies\n"
        "without running them. `graph()` replays them.");
    device.def(
        "profile", [](const Device& self) { return self.profile(); },
        "`with dev.profile() as p:` times each launch and copy. Then `print(p)`.");
}

} // namespace kernlet::python
