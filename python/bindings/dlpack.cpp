#include "dlpack.hpp"

#include <algorithm>
#include <array>

namespace kernlet::python::dlpack {
namespace {

// The structs of DLPack 1.0. Their layout is shared with other libraries.

struct Element {
    enum Code : std::uint8_t {
        integer = 0,
        natural = 1,
        ieee = 2,
        bfloat = 4,
        complex = 5,
        flag = 6
    };

    Code code;
    std::uint8_t bits;
    std::uint16_t lanes = 1;

    bool operator==(const Element&) const = default;
};

struct Tensor {
    void* data;
    Place place;
    std::int32_t rank;
    Element element;
    std::int64_t* shape;
    /// In elements. Null means C order.
    std::int64_t* strides;
    std::uint64_t byte_offset;
};

struct Unversioned {
    static constexpr const char* name = "dltensor";
    static constexpr const char* used_name = "used_dltensor";

    Tensor tensor;
    void* context;
    void (*deleter)(Unversioned*);
};

struct Versioned {
    static constexpr const char* name = "dltensor_versioned";
    static constexpr const char* used_name = "used_dltensor_versioned";
    static constexpr std::uint64_t read_only = 1;
    static constexpr std::uint64_t copied = 2;

    std::uint32_t major = 1;
    std::uint32_t minor = 0;
    void* context;
    void (*deleter)(Versioned*);
    std::uint64_t flags;
    Tensor tensor;
};

static_assert(sizeof(Tensor) == 48 && sizeof(Unversioned) == 64 && sizeof(Versioned) == 80);

using Equivalent = std::pair<Scalar, Element>;
constexpr std::array<Equivalent, 15> equivalents{{{Scalar::boolean, {Element::flag, 8}},
                                                  {Scalar::int8, {Element::integer, 8}},
                                                  {Scalar::int16, {Element::integer, 16}},
                                                  {Scalar::int32, {Element::integer, 32}},
                                                  {Scalar::int64, {Element::integer, 64}},
                                                  {Scalar::uint8, {Element::natural, 8}},
                                                  {Scalar::uint16, {Element::natural, 16}},
                                                  {Scalar::uint32, {Element::natural, 32}},
                                                  {Scalar::uint64, {Element::natural, 64}},
                                                  {Scalar::float16, {Element::ieee, 16}},
                                                  {Scalar::bfloat16, {Element::bfloat, 16}},
                                                  {Scalar::float32, {Element::ieee, 32}},
                                                  {Scalar::float64, {Element::ieee, 64}},
                                                  {Scalar::complex64, {Element::complex, 64}},
                                                  {Scalar::complex128, {Element::complex, 128}}}};

Element element_of(const DType& dtype) {
    const auto* found = std::ranges::find(equivalents, dtype.scalar(), &Equivalent::first);
    if (dtype.is_struct() || found == equivalents.end()) {
        throw ArgumentError(
            concat("DLPack has no type for ", dtype.str(), ".\nShare buf.view(np.uint8) instead."));
    }
    return found->second;
}

Scalar scalar_of(const Element& element) {
    const auto* found = std::ranges::find(equivalents, element, &Equivalent::second);
    if (found == equivalents.end()) {
        throw ArgumentError(concat("A buffer cannot hold the tensor's elements (DLPack type ",
                                   +element.code, ", ", element.lanes, " x ", +element.bits,
                                   " bits).\nCall tensor.view() to see them as uint8."));
    }
    return found->first;
}

template <class Managed> void release(Managed* managed) {
    if (managed->deleter) {
        managed->deleter(managed);
    }
}

/// A buffer on loan. Its deleter runs on any thread, with or without the GIL.
template <class Managed> struct Loan {
    explicit Loan(const Buffer& lent) : buffer(lent) {
        const Shape& lengths = buffer.shape();
        std::int64_t stride = 1;
        for (std::size_t axis = lengths.rank(); axis-- > 0;) {
            shape[axis] = static_cast<std::int64_t>(lengths[axis]);
            strides[axis] = stride;
            stride *= std::max<std::int64_t>(shape[axis], 1);
        }
        managed.tensor.element = element_of(buffer.dtype());
        managed.tensor.data = reinterpret_cast<void*>(buffer.export_address());
        managed.tensor.place = place_of(buffer);
        managed.tensor.rank = static_cast<std::int32_t>(lengths.rank());
        managed.tensor.shape = shape.data();
        managed.tensor.strides = strides.data();
        managed.context = this;
        managed.deleter = [](Managed* self) { delete static_cast<Loan*>(self->context); };
    }

    Buffer buffer;
    std::array<std::int64_t, Shape::max_rank> shape{};
    std::array<std::int64_t, Shape::max_rank> strides{};
    Managed managed{};
};

template <class Managed> nb::object lend(std::unique_ptr<Loan<Managed>> loan) {
    // A consumer renames the capsule, and then calls the deleter itself.
    const auto release_unless_used = [](PyObject* capsule) {
        if (PyCapsule_IsValid(capsule, Managed::name)) {
            release(static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::name)));
        }
    };
    PyObject* capsule = PyCapsule_New(&loan->managed, Managed::name, release_unless_used);
    if (!capsule) {
        throw nb::python_error();
    }
    std::ignore = loan.release();
    return nb::steal(capsule);
}

bool is_contiguous(const Tensor& tensor) {
    std::int64_t expected = 1;
    for (std::int32_t axis = tensor.strides ? tensor.rank : 0; axis-- > 0;) {
        if (tensor.shape[axis] != 1 && tensor.strides[axis] != expected) {
            return false;
        }
        expected *= tensor.shape[axis];
    }
    return true;
}

nb::object buffer_over(const Device& device, const Tensor& tensor, std::shared_ptr<void> owner) {
    const Place::Kind kind = tensor.place.kind;
    const bool on_gpu = kind == Place::cuda || kind == Place::cuda_managed;
    const bool on_host = kind == Place::host || kind == Place::cuda_host;
    if (!(device.interop().cuda ? on_gpu : on_host)) {
        throw ArgumentError("The tensor is not where its __dlpack_device__ says.");
    }
    const DType dtype = scalar_of(tensor.element);
    Shape shape;
    for (std::int32_t axis = 0; axis < tensor.rank; ++axis) {
        shape.append(tensor.shape[axis]);
    }
    if (shape.count() == 0) {
        return nb::cast(on_gpu ? device.empty(shape, dtype) : device.shared(shape, dtype));
    }
    if (!is_contiguous(tensor)) {
        return nb::none();
    }
    std::byte* first = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
    return nb::cast(on_gpu ? device.import_cuda(reinterpret_cast<std::uintptr_t>(first), shape,
                                                dtype, std::move(owner))
                           : device.wrap({first, shape.count() * dtype.size()}, shape, dtype,
                                         std::move(owner)));
}

template <class Managed> nb::tuple consume(const Device& device, nb::handle capsule, bool hold) {
    auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::name));
    // A Python object, so that the producer's deleter runs with the GIL, and not after Python ends.
    const nb::capsule owner(managed,
                            [](void* held) noexcept { release(static_cast<Managed*>(held)); });
    PyCapsule_SetName(capsule.ptr(), Managed::used_name);
    bool read_only = false;
    if constexpr (std::is_same_v<Managed, Versioned>) {
        if (managed->major != 1) {
            throw ArgumentError(concat("The tensor is in DLPack ", managed->major,
                                       ", but kernlet asked for DLPack 1."));
        }
        read_only = (managed->flags & Versioned::read_only) != 0;
        hold |= (managed->flags & Versioned::copied) != 0;
    }
    return nb::make_tuple(buffer_over(device, managed->tensor, hold ? keep_alive(owner) : nullptr),
                          read_only);
}

} // namespace

Place place_of(const Device& device) {
    const Interop interop = device.interop();
    return interop.cuda ? Place{Place::cuda, interop.index} : Place{};
}

Place place_of(const Buffer& buffer) {
    return buffer.is_shared() ? Place{} : place_of(buffer.device());
}

nb::object to_capsule(const Buffer& buffer, bool versioned, bool copied) {
    if (!versioned) {
        return lend(std::make_unique<Loan<Unversioned>>(buffer));
    }
    auto loan = std::make_unique<Loan<Versioned>>(buffer);
    loan->managed.flags = copied ? Versioned::copied : 0;
    return lend(std::move(loan));
}

nb::tuple from_capsule(const Device& device, nb::handle capsule, bool hold) {
    if (PyCapsule_IsValid(capsule.ptr(), Versioned::name)) {
        return consume<Versioned>(device, capsule, hold);
    }
    if (PyCapsule_IsValid(capsule.ptr(), Unversioned::name)) {
        return consume<Unversioned>(device, capsule, hold);
    }
    throw ArgumentError(concat("The tensor's __dlpack__ must give an unused DLPack capsule, but it "
                               "gave ",
                               nb::repr(capsule).c_str(), "."));
}

} // namespace kernlet::python::dlpack
