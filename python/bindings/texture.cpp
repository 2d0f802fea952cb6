#include "numpy.hpp"
#include "values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace kernlet::python {
namespace {

// In the order of their enums.
constexpr std::array filters{"nearest", "linear"};
constexpr std::array addresses{"clamp", "repeat", "mirror", "border"};

template <class Enum, class Names>
Enum to_enum(nb::handle object, std::string_view what, const Names& names) {
    const auto found = std::ranges::find_if(
        names, [&](std::string_view name) { return nb::cast(name).equal(object); });
    if (found == names.end()) {
        throw ArgumentError(fmt::format("{} must be one of \"{}\", but it is {}.", what,
                                        fmt::join(names, "\", \""), nb::repr(object).c_str()));
    }
    return static_cast<Enum>(found - names.begin());
}

TextureDimension to_dimension(nb::handle object) {
    std::array<std::string_view, static_cast<std::size_t>(TextureDimension::d3) + 1> names;
    for (std::size_t i = 0; i < names.size(); ++i) {
        names[i] = name_of(static_cast<TextureDimension>(i));
    }
    return to_enum<TextureDimension>(object, "dimension", names);
}

/// `data` in the format's stored type.
HostArray to_texels(nb::handle data, const TextureFormat& format) {
    const bool normalized = format.encoding == TexelEncoding::unorm ||
                            format.encoding == TexelEncoding::snorm ||
                            format.encoding == TexelEncoding::srgb || format.is_packed();
    // Else 1.0 would pass as the stored number 1, which a shader sees as nearly black.
    if (normalized &&
        HostArray::convert(data).array.attr("dtype").attr("kind").equal(nb::str("f"))) {
        const auto stored = name_of(format.scalar);
        throw ArgumentError(fmt::format(
            "{} stores {}, but the data is floats.\n{}, or use a float format.", format.name,
            stored,
            format.is_packed()
                ? "Pack each texel into one number"
                : fmt::format("Pass np.rint(image * np.iinfo(np.{0}).max).astype(np.{0})",
                              stored)));
    }
    return HostArray::convert(data, to_python(DType(format.scalar)));
}

Texture create(const Device& device, nb::handle array, std::optional<std::string_view> format,
               nb::handle shape, nb::handle dimension, nb::handle mip_levels) {
    if (array.is_none() == shape.is_none()) {
        throw ArgumentError("texture: give exactly one of an array and shape=.");
    }
    TextureOptions options{.format = std::string(format.value_or("")),
                           .mip_levels = to_count(mip_levels, "mip_levels")};
    if (!dimension.is_none()) {
        options.dimension = to_dimension(dimension);
    }
    if (array.is_none()) {
        options.shape = to_shape(shape);
        return device.texture(options);
    }
    const HostArray host =
        format ? to_texels(array, texture_format(*format)) : HostArray::convert(array);
    options.shape = host.shape;
    options.data = host.bytes;
    options.dtype = host.dtype;
    return device.texture(options);
}

nb::object read(const Texture& self, nb::handle level) {
    const std::uint32_t index = to_count(level, "level");
    const HostArray host = HostArray::empty(self.shape(index), self.format().scalar);
    self.read_bytes(host.bytes, index);
    return host.array;
}

void write_level(const Texture& self, nb::handle data, nb::handle level, nb::handle origin) {
    const std::uint32_t index = to_count(level, "level");
    std::optional<Shape> corner;
    if (!origin.is_none()) {
        corner.emplace();
        for (const nb::handle each :
             PySequence_Check(origin.ptr()) ? nb::tuple(origin) : nb::make_tuple(origin)) {
            corner->append(to_count(each, "origin"));
        }
    }
    if (nb::isinstance<Texture>(data)) {
        self.write(nb::cast<const Texture&>(data), index, corner);
        return;
    }
    // Any other buffer is converted on the host, like an array.
    if (Buffer* source = nullptr;
        nb::try_cast(data, source) && source &&
        (self.device().recording() ||
         (source->device() == self.device() && source->dtype() == self.format().scalar))) {
        self.write(*source, index, corner);
        return;
    }
    const HostArray host = to_texels(data, self.format());
    if (corner) {
        self.write(self.device().array(host.bytes, host.shape, host.dtype), index, corner);
        return;
    }
    // The right number of texels in another shape would come out scrambled.
    if (host.shape.rank() > 1 && host.shape != self.shape(index)) {
        throw ArgumentError(fmt::format("Level {} of the texture has shape {}, but the data has "
                                        "shape {}.\nTo write a part, give its origin.",
                                        index, self.shape(index).str(), host.shape.str()));
    }
    self.write_bytes(host.bytes, index);
}

void fill_texels(const Texture& self, nb::handle value) {
    self.fill(to_value(value, "fill: a texture takes a number or one for each channel"));
}

AddressModes to_modes(nb::handle object) {
    const auto one = [](nb::handle each) { return to_enum<Address>(each, "address", addresses); };
    const bool is_sequence = PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
    if (!is_sequence) {
        return one(object);
    }
    const std::size_t axes = nb::len(object);
    if (axes < 1 || axes > 3) {
        throw ArgumentError(fmt::format("address takes a mode for up to three axes, but it is {}.",
                                        nb::repr(object).c_str()));
    }
    const auto along = [&](std::size_t axis) {
        return axis < axes ? one(object[axis]) : Address::clamp;
    };
    return {along(0), along(1), along(2)};
}

void bind_sampler(nb::module_& module) {
    const auto filter_of = [](const Sampler& self) { return filters[std::size_t(self.filter)]; };
    const auto address_of = [](const Sampler& self) -> nb::object {
        const auto [x, y, z] = self.address;
        const auto name = [](Address mode) { return nb::str(addresses[std::size_t(mode)]); };
        return x == y && y == z ? nb::object(name(x)) : nb::make_tuple(name(x), name(y), name(z));
    };
    nb::class_<Sampler>(module, "Sampler", nb::is_final(),
                        "How a texture is sampled. It works on any device.")
        .def(
            "__init__",
            [](Sampler* self, nb::handle filter, nb::handle address) {
                new (self) Sampler{to_enum<Filter>(filter, "filter", filters), to_modes(address)};
            },
            "filter"_a = "nearest", "address"_a = "clamp")
        .def_prop_ro("filter", filter_of,
                     "\"nearest\" or \"linear\", within a mip level and between levels.")
        .def_prop_ro("address", address_of,
                     "\"clamp\", \"repeat\", \"mirror\" or \"border\", for coordinates outside 0 "
                     "to 1; or one\n"
                     "for each axis, x first.")
        .def("__reduce__",
             [=](const Sampler& self) {
                 return nb::make_tuple(nb::type<Sampler>(),
                                       nb::make_tuple(filter_of(self), address_of(self)));
             })
        .def("__repr__", [=](const Sampler& self) {
            return fmt::format("Sampler(filter='{}', address={})", filter_of(self),
                               nb::repr(address_of(self)).c_str());
        });
}

} // namespace

void bind_texture(nb::module_& module, nb::class_<Device>& device) {
    bind_sampler(module);
    nb::class_<Texture>(module, "Texture", nb::is_weak_referenceable(), "An image on a device.")
        .def_prop_ro(
            "shape", [](const Texture& self) { return to_python(self.shape()); },
            "That of `numpy()`: ([depth or layers,] [height,] width [, channels]).")
        .def_prop_ro(
            "dtype", [](const Texture& self) { return to_python(DType(self.format().scalar)); },
            "The type of one stored channel.")
        .def_prop_ro(
            "format", [](const Texture& self) { return self.format().name; },
            "Such as \"rgba8unorm\".")
        .def_prop_ro(
            "dimension", [](const Texture& self) { return name_of(self.dimension()); },
            "\"1d\", \"2d\", \"2d_array\", \"cube\" or \"3d\".")
        .def_prop_ro("mip_levels", &Texture::mip_levels)
        .def_prop_ro("device", [](const Texture& self) { return to_python(self.device()); })
        .def("numpy", read, "level"_a = 0, "Wait, and return a copy of one level as it is stored.")
        .def("write", write_level, "data"_a.none(), "level"_a = 0, "origin"_a = nb::none(),
             "Overwrite one level in queue order, with host data, a buffer or a texture.\n\n"
             "With `origin`, in the order of `shape`, the data may be smaller than the level.")
        .def("fill", fill_texels, "value"_a.none(),
             "Set every texel of every level to a stored number, or to one for each channel.")
        .def(
            "level",
            [](const Texture& self, nb::handle n) { return self.level(to_count(n, "level")); },
            "n"_a, "A view of one mip level.")
        .def(
            "layer",
            [](const Texture& self, nb::handle n) { return self.layer(to_count(n, "layer")); },
            "n"_a, "A 2D view of one layer of an array, or one face of a cube.")
        .def("__repr__", [](const Texture& self) {
            return fmt::format("<Texture {} {} {} on {}>", name_of(self.dimension()),
                               self.format().name, self.shape().str(), self.device().id());
        });

    device.def(
        "texture", create, "array"_a = nb::none(), "format"_a = nb::none(), nb::kw_only(),
        "shape"_a = nb::none(), "dimension"_a = nb::none(), "mip_levels"_a = 1,
        "A copy of an image of shape (height, width[, channels]), or zeros of `shape`.\n\n"
        "Without `format`, it follows from the dtype and channels, and uint8 means unorm.\n"
        "`dimension` \"3d\", \"2d_array\" and \"cube\" take one more leading axis. Further mip\n"
        "levels are averaged from the first.");
}

} // namespace kernlet::python
