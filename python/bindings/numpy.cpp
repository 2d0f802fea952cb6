#include "numpy.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace kernlet::python {
namespace {

// In the order of Scalar. bfloat16 is not NumPy's own.
constexpr std::array<int, 17> type_numbers{
    NPY_BOOL,    NPY_INT8,       NPY_INT16,     NPY_INT32,      NPY_INT64,      NPY_UINT8,
    NPY_UINT16,  NPY_UINT32,     NPY_UINT64,    NPY_HALF,       NPY_NOTYPE,     NPY_FLOAT32,
    NPY_FLOAT64, NPY_LONGDOUBLE, NPY_COMPLEX64, NPY_COMPLEX128, NPY_CLONGDOUBLE};

PyArray_Descr* as_descr(nb::handle dtype) { return reinterpret_cast<PyArray_Descr*>(dtype.ptr()); }

nb::object make_dtype(nb::handle description) {
    PyArray_Descr* descr = nullptr;
    if (!PyArray_DescrConverter(description.ptr(), &descr)) {
        PyErr_Clear();
        throw ArgumentError(fmt::format("{} is not a dtype. Pass one such as np.float32.",
                                        nb::repr(description).c_str()));
    }
    return checked(descr);
}

/// `long` is in `type_numbers` on every system, but which of C's other types are depends on it.
int plain_number(int number) {
    constexpr bool has_long_doubles = NPY_SIZEOF_LONGDOUBLE != NPY_SIZEOF_DOUBLE;
    switch (number) {
    case NPY_INT: return NPY_INT32;
    case NPY_UINT: return NPY_UINT32;
    case NPY_LONGLONG: return NPY_INT64;
    case NPY_ULONGLONG: return NPY_UINT64;
    case NPY_LONGDOUBLE: return has_long_doubles ? number : NPY_FLOAT64;
    case NPY_CLONGDOUBLE: return has_long_doubles ? number : NPY_COMPLEX128;
    default: return number;
    }
}

DType from_descr(nb::handle dtype) {
    PyArray_Descr* descr = as_descr(dtype);
    const int number = plain_number(descr->type_num);
    if (const auto* found = std::ranges::find(type_numbers, number); found != type_numbers.end()) {
        return static_cast<Scalar>(found - type_numbers.begin());
    }
    if (PyDataType_HASSUBARRAY(descr)) {
        DType result = from_descr(dtype.attr("base"));
        const Shape shape = to_shape(dtype.attr("shape"));
        for (std::size_t axis = shape.rank(); axis > 0; --axis) {
            result = result.repeated(shape[axis - 1]);
        }
        return result;
    }
    if (std::string_view(descr->typeobj->tp_name).ends_with("bfloat16")) {
        return Scalar::bfloat16;
    }
    if (number != NPY_VOID) {
        throw ArgumentError(fmt::format(
            "A buffer cannot hold {}. Use a number type, bool or a structured dtype of those.",
            nb::str(dtype).c_str()));
    }
    std::vector<Field> fields;
    if (PyDataType_HASFIELDS(descr)) {
        for (const nb::handle name : dtype.attr("names")) {
            const nb::object field = dtype.attr("fields")[name];
            fields.push_back({nb::cast<std::string>(name), nb::cast<std::size_t>(field[1]),
                              from_descr(field[0])});
        }
    }
    return DType::structure(std::move(fields), PyDataType_ELSIZE(descr));
}

nb::object new_array(const Shape& shape, const DType& dtype, std::byte* data) {
    std::array<npy_intp, Shape::max_rank> lengths{};
    std::ranges::copy(shape, lengths.begin());
    return checked(PyArray_NewFromDescr(&PyArray_Type, as_descr(to_python(dtype).release()),
                                        static_cast<int>(shape.rank()), lengths.data(), nullptr,
                                        data, data ? NPY_ARRAY_CARRAY : 0, nullptr));
}

} // namespace

void import_numpy() {
    if (PyArray_ImportNumPyAPI() < 0) {
        throw nb::python_error();
    }
}

bool is_array(nb::handle object) { return PyArray_Check(object.ptr()); }
bool is_numpy_integer(nb::handle object) { return PyArray_IsScalar(object.ptr(), Integer); }
bool is_numpy_record(nb::handle object) { return PyArray_IsScalar(object.ptr(), Void); }
bool is_numpy_float(nb::handle object) { return PyArray_IsScalar(object.ptr(), Floating); }

DType to_dtype(nb::handle dtype) {
    return dtype.is_none() ? Scalar::float32 : from_descr(make_dtype(dtype));
}

nb::object to_python(const DType& dtype) {
    if (const Shape shape = dtype.shape(); shape.rank() > 0) {
        return make_dtype(nb::make_tuple(to_python(dtype.base()), to_python(shape)));
    }
    if (!dtype.is_struct()) {
        return dtype.scalar() == Scalar::bfloat16
                   ? make_dtype(nb::module_::import_("ml_dtypes").attr("bfloat16"))
                   : checked(PyArray_DescrFromType(
                         type_numbers[static_cast<std::size_t>(dtype.scalar())]));
    }
    if (dtype.fields().empty()) {
        return make_dtype(nb::cast(fmt::format("V{}", dtype.size())));
    }
    nb::list names;
    nb::list formats;
    nb::list offsets;
    for (const Field& field : dtype.fields()) {
        names.append(field.name);
        formats.append(to_python(field.dtype));
        offsets.append(field.offset);
    }
    nb::dict description;
    description["names"] = names;
    description["formats"] = formats;
    description["offsets"] = offsets;
    description["itemsize"] = dtype.size();
    return make_dtype(description);
}

Shape to_shape(nb::handle shape, std::optional<std::size_t> count) {
    const bool sequence = PySequence_Check(shape.ptr()) && !nb::isinstance<nb::str>(shape);
    if (!sequence && !count) {
        return to_integer(shape, "A shape that is not a tuple");
    }
    std::vector<std::int64_t> lengths;
    Shape known;
    for (const nb::handle length : sequence ? nb::borrow(shape) : nb::make_tuple(shape)) {
        lengths.push_back(to_integer(length, "Each dimension of a shape"));
        known.append(count && lengths.back() == -1 ? 1 : lengths.back());
    }
    const auto open = std::ranges::count(lengths, -1);
    if (open == 0) {
        return known;
    }
    if (open > 1 || known.count() == 0 || *count % known.count() != 0) {
        throw ArgumentError(fmt::format("No single length for -1 gives the shape ({}) {} elements.",
                                        fmt::join(lengths, ", "), *count));
    }
    Shape result;
    for (const std::int64_t length : lengths) {
        result.append(length == -1 ? static_cast<std::int64_t>(*count / known.count()) : length);
    }
    return result;
}

nb::tuple to_python(const Shape& shape) {
    nb::list lengths;
    for (const std::size_t length : shape) {
        lengths.append(length);
    }
    return nb::tuple(lengths);
}

std::optional<HostArray> HostArray::of(nb::handle object) {
    auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
    if (!is_array(object) || !PyArray_IS_C_CONTIGUOUS(array)) {
        return std::nullopt;
    }
    const nb::handle dtype(reinterpret_cast<PyObject*>(PyArray_DESCR(array)));
    if (PyArray_TYPE(array) == NPY_VOID ? !nb::cast<bool>(helper("_host", "is_native")(dtype))
                                        : !PyArray_ISNOTSWAPPED(array) || PyArray_ISOBJECT(array)) {
        return std::nullopt;
    }
    HostArray host{nb::borrow(object),
                   {static_cast<std::byte*>(PyArray_DATA(array)),
                    static_cast<std::size_t>(PyArray_NBYTES(array))},
                   {},
                   from_descr(dtype),
                   static_cast<bool>(PyArray_ISWRITEABLE(array))};
    for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
        host.shape.append(PyArray_DIM(array, axis));
    }
    return host;
}

HostArray HostArray::convert(nb::handle data, nb::handle dtype) {
    // Subclasses, such as masked arrays, may mean more than their memory holds.
    if (PyArray_CheckExact(data.ptr())) {
        if (auto host = of(data); host && (dtype.is_none() || host->dtype == to_dtype(dtype))) {
            return std::move(*host);
        }
    }
    if (!dtype.is_none()) {
        to_dtype(dtype);
    }
    return of(helper("_host", "convert")(data, dtype)).value();
}

HostArray HostArray::empty(const Shape& shape, const DType& dtype) {
    nb::object array = new_array(shape, dtype, nullptr);
    auto* data =
        static_cast<std::byte*>(PyArray_DATA(reinterpret_cast<PyArrayObject*>(array.ptr())));
    return {std::move(array), {data, shape.count() * dtype.size()}, shape, dtype, true};
}

nb::object array_over(std::byte* data, const Shape& shape, const DType& dtype,
                      std::shared_ptr<void> owner) {
    using Owner = std::shared_ptr<void>;
    nb::capsule base(new Owner(std::move(owner)),
                     [](void* held) noexcept { delete static_cast<Owner*>(held); });
    nb::object array = new_array(shape, dtype, data);
    if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), base.release().ptr()) <
        0) {
        throw nb::python_error();
    }
    return array;
}

nb::object to_numpy(const Buffer& buffer, nb::handle out) {
    // Below this size malloc recycles memory by itself.
    constexpr std::size_t large = 128 << 10;
    if (out.is_none() && buffer.nbytes() >= large) {
        const std::shared_ptr<std::byte> copy = buffer.to_host();
        return array_over(copy.get(), buffer.shape(), buffer.dtype(), copy);
    }
    const auto target =
        out.is_none() ? HostArray::empty(buffer.shape(), buffer.dtype()) : HostArray::of(out);
    if (target && target->writable && target->dtype == buffer.dtype() &&
        target->shape == buffer.shape()) {
        buffer.read_bytes(target->bytes);
        return target->array;
    }
    return helper("_host", "copy_into")(out, to_numpy(buffer));
}

} // namespace kernlet::python
