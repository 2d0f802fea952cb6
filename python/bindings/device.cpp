#include "numpy.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/vector.h>

#include <fmt/format.h>

#include <algorithm>
#include <list>

namespace kernlet::python {
namespace {

/// nanobind gives one Python object for one address, so each device gets one address for good.
Device* canonical(const Device& device) {
    static auto& known = *new std::list<Device>;
    const auto found = std::ranges::find(known, device);
    return found != known.end() ? &*found : &known.emplace_back(device);
}

nb::dict limits_of(const Device& device) {
    const Limits& limits = device.limits();
    const auto triple = [](const Extent& extent) {
        return nb::make_tuple(extent[0], extent[1], extent[2]);
    };
    nb::dict result;
    result["memory_size"] = limits.memory_size;
    result["max_buffer_size"] = limits.max_buffer_size;
    result["max_storage_binding_size"] = limits.max_storage_binding_size;
    result["max_uniform_binding_size"] = limits.max_uniform_binding_size;
    result["max_group_memory"] = limits.max_group_memory;
    result["max_group_threads"] = limits.max_group_threads;
    result["max_group_size"] = triple(limits.max_group_size);
    result["max_groups"] = triple(limits.max_groups);
    result["subgroup_size"] = limits.subgroup_size;
    result["min_subgroup_size"] = limits.min_subgroup_size;
    result["max_subgroup_size"] = limits.max_subgroup_size;
    result["max_texture_size"] = limits.max_texture_size;
    result["max_texture_size_3d"] = limits.max_texture_size_3d;
    result["max_texture_layers"] = limits.max_texture_layers;
    return result;
}

nb::set features_of(const Device& device) {
    nb::set features;
    for (const std::string& feature : device.features()) {
        features.add(feature);
    }
    return features;
}

nb::set languages_of(const Device& device) {
    nb::set languages;
    for (const Language language : device.languages()) {
        languages.add(name_of(language));
    }
    return languages;
}

nb::list matrix_shapes_of(const Device& device) {
    nb::list shapes;
    for (const auto& [m, n, k, input, result] : device.matrix_shapes()) {
        shapes.append(nb::make_tuple(m, n, k, to_python(DType(input)), to_python(DType(result))));
    }
    return shapes;
}

} // namespace

nb::object to_python(const Device& device) {
    return nb::cast(canonical(device), nb::rv_policy::reference);
}

nb::class_<Device> bind_device(nb::module_& module) {
    module.def("devices", devices, "The ids of the devices that work here, best first.");
    module.def("missing_backends", missing_backends);

    nb::class_<MemoryUse>(module, "MemoryUse", "Bytes of a device's memory.")
        .def_ro("in_use", &MemoryUse::in_use, "Held by buffers.")
        .def_ro("cached", &MemoryUse::cached, "Kept for later buffers. `Device.trim` frees them.")
        .def("__repr__", [](const MemoryUse& use) {
            return fmt::format("MemoryUse(in_use={}, cached={})", use.in_use, use.cached);
        });

    return nb::class_<Device>(
               module, "Device", nb::is_final(), nb::is_weak_referenceable(),
               "A GPU or the CPU. Work on it behaves as if it ran in call order.\n\n"
               "`Device(id)` opens \"cuda:0\", \"vulkan\", \"cpu\" and so on. With no id it opens\n"
               "KERNLET_DEVICE if that is set, else the best device. With `language`, it passes\n"
               "over devices that cannot run all of that.")
        .def(nb::new_(
                 [](std::optional<std::string_view> id, std::optional<std::string_view> language) {
                     return canonical(language ? Device(language_named(*language), id.value_or(""))
                                               : Device(id.value_or("")));
                 }),
             "id"_a = nb::none(), "language"_a = nb::none(), nb::rv_policy::reference)
        .def_prop_ro("id", &Device::id, "Such as \"cuda:0\".")
        .def_prop_ro("name", &Device::name, "The hardware's name.")
        .def_prop_ro("backend", &Device::backend, "\"cuda\", \"vulkan\" or \"cpu\".")
        .def_prop_ro(
            "kind", [](const Device& self) { return name_of(self.kind()); },
            "\"gpu\", \"cpu\" or \"software\".")
        .def_prop_ro("languages", languages_of, "Those it runs, such as \"wgsl\" and \"msl\".")
        .def_prop_ro("matrix_shapes", matrix_shapes_of,
                     "Each (M, N, K, input dtype, result dtype) of its cooperative matrices.")
        .def_prop_ro("features", features_of, "Such as \"f16\" and \"subgroups\". All are on.")
        .def_prop_ro("limits", limits_of, "The most that it allows, by name. Sizes are in bytes.")
        .def_prop_ro("warning", &Device::warning, "What you must know of its faults, or \"\".")
        .def("wait", &Device::wait, "Return when all work queued so far is done.")
        .def("memory", &Device::memory, "Bytes in use and cached.")
        .def("trim", &Device::trim,
             "Wait, and free each cached slab that no live buffer is part of.")
        .def("__hash__", [](const Device& self) { return nb::hash(nb::cast(self.id())); })
        .def("__repr__", [](const Device& self) {
            return fmt::format("<Device {}: {}>", self.id(), self.name());
        });
}

} // namespace kernlet::python
