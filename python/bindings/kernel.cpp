#include "kernel.hpp"
#include "numpy.hpp"
#include "platform/paths.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::python {
namespace {

std::string to_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

template <class T> T converted(nb::handle value, std::string_view name) {
    if (T result{}; nb::try_cast(value, result)) {
        return result;
    }
    throw ArgumentError(fmt::format(
        "A kernel's {} cannot be {}.\nText must be valid Unicode, and numbers must fit 64 bits.",
        name, nb::repr(value).c_str()));
}

/// From `kernlet._source.Request`, which has checked the types.
Source to_source(nb::handle request) {
    const auto path = converted<std::filesystem::path>(request.attr("path"), "path");
    if (request.attr("code").is_none()) {
        return path;
    }
    Source source(to_string(nb::cast<nb::bytes>(request.attr("code"))));
    source.binary = nb::cast<bool>(request.attr("binary"));
    source.path = path;
    for (const auto& [name, text] : nb::cast<nb::dict>(request.attr("includes"))) {
        source.includes.emplace(
            platform::to_text(converted<std::filesystem::path>(name, "included file")),
            to_string(nb::cast<nb::bytes>(text)));
    }
    return source;
}

KernelOptions to_options(nb::handle request) {
    KernelOptions options;
    const auto read = [&]<class T>(const char* key, T& field) {
        field = converted<T>(request.attr(key), key);
    };
    read("entry", options.entry);
    read("constants", options.constants);
    read("defines", options.defines);
    read("include_dirs", options.include_dirs);
    read("checked", options.checked);
    read("label", options.label);
    read("exact", options.exact);
    read("subgroup_size", options.subgroup_size);
    if (const nb::object debug = request.attr("debug"); nb::isinstance<nb::bool_>(debug)) {
        read("debug", options.debug.all);
    } else {
        read("debug", options.debug.checks);
    }
    std::string name;
    read("language", name);
    if (!name.empty()) {
        options.language = language_named(name);
    }
    return options;
}

nb::object to_request(const Kernel& kernel) {
    const Source& source = kernel.source();
    const KernelOptions& options = kernel.options();
    const auto bytes = [](const std::string& text) { return nb::bytes(text.data(), text.size()); };
    const auto path = [](const std::string& name) {
        return nb::steal(PyUnicode_DecodeFSDefault(name.c_str()));
    };
    nb::dict includes;
    for (const auto& [name, text] : source.includes) {
        includes[path(name)] = bytes(text);
    }
    nb::list include_dirs;
    for (const auto& folder : options.include_dirs) {
        include_dirs.append(path(platform::to_text(folder)));
    }
    return helper("_source", "Request")(
        "code"_a = bytes(source.code), "binary"_a = source.binary,
        "path"_a = path(platform::to_text(source.path)), "includes"_a = includes,
        "entry"_a = options.entry, "language"_a = name_of(options.language.value()),
        "constants"_a = options.constants, "defines"_a = options.defines,
        "include_dirs"_a = include_dirs, "checked"_a = options.checked, "label"_a = options.label,
        "exact"_a = options.exact, "subgroup_size"_a = options.subgroup_size,
        "debug"_a = options.debug.checks.empty() ? nb::cast(options.debug.all)
                                                 : nb::cast(options.debug.checks));
}

/// Through `print`, so that a notebook or a test that replaces sys.stdout gets the line.
void print_line(std::string_view line) {
    or_park([&] {
        const nb::gil_scoped_acquire gil;
        nb::print(nb::steal(PyUnicode_DecodeUTF8(line.data(), std::ssize(line), "replace")));
    });
}

nb::object compile(const Device& device, nb::handle request) {
    device.on_print(print_line);
    nb::object object = nb::cast(PyKernel(device.kernel(to_source(request), to_options(request))));
    // nanobind has no way to declare vectorcall for instances, and only an instance shows where
    // nanobind puts the struct.
    PyTypeObject* type = Py_TYPE(object.ptr());
    type->tp_vectorcall_offset = reinterpret_cast<char*>(nb::inst_ptr<PyKernel>(object)) -
                                 reinterpret_cast<char*>(object.ptr());
    type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    return object;
}

nb::dict bindings_of(const PyKernel& self) {
    nb::dict bindings;
    for (const Binding& binding : self.kernel.bindings()) {
        bindings[nb::cast(binding.name)] = nb::cast(binding, nb::rv_policy::copy);
    }
    return bindings;
}

nb::object group_size_of(const PyKernel& self) {
    const auto size = self.kernel.group_size();
    return size ? nb::object(nb::make_tuple((*size)[0], (*size)[1], (*size)[2])) : nb::none();
}

void bind_binding(nb::module_& module) {
    nb::class_<Binding>(module, "Binding",
                        "One of a kernel's parameters, as the shader declares it.")
        .def_ro("name", &Binding::name)
        .def_ro("kind", &Binding::kind,
                "storage, uniform, push_constant, texture, texel_buffer, sampler or threadgroup.")
        .def_ro("writable", &Binding::writable)
        .def_ro("used", &Binding::used, "Whether this entry point needs it.")
        .def_ro("group", &Binding::group)
        .def_ro("index", &Binding::index)
        .def_ro("type", &Binding::type, "As the shader spells it.")
        .def_ro("runtime_sized", &Binding::runtime_sized,
                "Whether its length is left to the argument.")
        .def_ro(
            "count", &Binding::count,
            "For an array of bindings, its length, or 0 if that is left to the list. Else None.")
        .def_ro("min_size", &Binding::min_size, "The fewest bytes that its argument may have.")
        .def_prop_ro(
            "dtype",
            [](const Binding& self) { return self.dtype ? to_python(*self.dtype) : nb::none(); },
            "One element, with the shader's offsets and padding. None for what is no buffer.")
        .def(
            "sized",
            [](const Binding& self, std::size_t length) { return to_python(self.sized(length)); },
            "length"_a,
            "For a struct that ends in a runtime-sized array: its dtype with `length` elements "
            "there.")
        .def("__repr__", [](nb::handle self) { return helper("_display", "binding_text")(self); });
}

} // namespace

PyKernel::PyKernel(Kernel compiled) : kernel(std::move(compiled)) {
    const auto add = [&](const char* name) {
        keywords.push_back(nb::steal(PyUnicode_InternFromString(name)));
        if (!keywords.back()) {
            throw nb::python_error();
        }
    };
    for (const char* name : {"threads", "groups", "group_size"}) {
        add(name);
    }
    for (const Binding& binding : kernel.bindings()) {
        add(binding.name.c_str());
    }
}

void bind_kernel(nb::module_& module, nb::class_<Device>& device) {
    bind_binding(module);
    static const std::array<PyType_Slot, 2> slots{
        {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)}, {}}};
    nb::class_<PyKernel>(
        module, "Kernel", nb::is_final(), nb::is_weak_referenceable(), nb::type_slots(slots.data()),
        "A compiled entry point.\n\n"
        "kernel(*args, threads=None, groups=None, group_size=None, **named) checks the\n"
        "arguments against the shader, queues a launch and returns a Future.")
        .def_prop_ro("bindings", bindings_of, "Each Binding by name, in positional order.")
        .def_prop_ro("group_size", group_size_of, "Three counts, or None where the launch sets it.")
        .def_prop_ro(
            "max_group_size", [](const PyKernel& self) { return self.kernel.max_group_size(); },
            "The most threads that a group of this kernel may have.")
        .def_prop_ro("_may_report", [](const PyKernel& self) { return self.kernel.may_report(); })
        .def_prop_ro("_group_memory",
                     [](const PyKernel& self) { return self.kernel.group_memory(); })
        .def_prop_ro(
            "label", [](const PyKernel& self) { return self.kernel.label(); },
            "Its name in errors and profiles.")
        .def_prop_ro("device", [](const PyKernel& self) { return to_python(self.kernel.device()); })
        .def_prop_ro(
            "code",
            [](const PyKernel& self) {
                const std::string code = self.kernel.code();
                return nb::steal(PyUnicode_DecodeUTF8(code.data(), std::ssize(code), "replace"));
            },
            "What the back end was given, as text: PTX, LLVM IR or SPIR-V's disassembly.")
        .def(
            "__eq__", [](const PyKernel& a, const PyKernel& b) { return a.kernel == b.kernel; },
            nb::is_operator())
        .def("__hash__",
             [](const PyKernel& self) { return std::hash<std::string>()(self.kernel.label()); })
        .def("_as_operator",
             [](PyKernel copy) {
                 copy.is_operator = true;
                 return copy;
             })
        .def("_request", [](const PyKernel& self) { return to_request(self.kernel); })
        .def("_repr_html_", [](nb::handle self) { return helper("_display", "kernel_html")(self); })
        .def("__repr__", [](nb::handle self) { return helper("_display", "kernel_text")(self); });

    module.def("compile", compile);
    module.def("compile_to", [](nb::handle request, std::string_view format, std::string_view arch,
                                const std::vector<std::uint64_t>& sizes) {
        const auto group_size = sizes.empty()
                                    ? std::nullopt
                                    : std::optional(Extent{sizes.at(0), sizes.at(1), sizes.at(2)});
        const std::string code =
            kernlet::compile(to_source(request), format, to_options(request), arch, group_size);
        return nb::bytes(code.data(), code.size());
    });
    module.def("language_of", [](nb::handle request) {
        return name_of(language_of(to_source(request), to_options(request)));
    });
    module.def("entries",
               [](nb::handle request) { return entries(to_source(request), to_options(request)); });
    device.def(
        "kernel",
        [](const Device& self, nb::handle source, nb::handle entry, nb::handle language,
           nb::handle constants, nb::handle defines, nb::handle include_dirs, nb::handle checked,
           nb::handle label, nb::handle exact, nb::handle debug, nb::handle subgroup_size) {
            return compile(self, helper("_source", "request")(source, entry, language, constants,
                                                              defines, include_dirs, checked, label,
                                                              exact, debug, subgroup_size));
        },
        "source"_a.none(), "entry"_a = nb::none(), nb::kw_only(), "language"_a = nb::none(),
        "constants"_a = nb::none(), "defines"_a = nb::none(), "include_dirs"_a.none() = nb::tuple(),
        "checked"_a = false, "label"_a = nb::none(), "exact"_a = nb::none(),
        "debug"_a.none() = false, "subgroup_size"_a = nb::none(),
        "Compile one entry point of WGSL, MSL, GLSL, Slang, HLSL or SPIR-V.\n\n"
        "`source` is text, a pathlib.Path, or SPIR-V as bytes or words. `constants` sets "
        "overrides,\n"
        "specialization constants and function constants, by name or id. `defines` and "
        "`include_dirs`\n"
        "feed a C preprocessor. `checked` makes an MSL kernel test each index into a buffer.\n"
        "With `exact`, the threads that only fill up the last groups write no buffer or texture.\n"
        "By default that holds for a kernel that knows nothing of groups.\n"
        "`subgroup_size` asks for subgroups of so many threads.\n"
        "`debug` is True or a set of checks: bounds, assert, nan, race, uninitialized, barrier, "
        "lane.");
}

} // namespace kernlet::python
