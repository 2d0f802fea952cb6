// <metal_tensor>: tensors over a pointer. Axis 0 is the innermost.

namespace metal {

constexpr size_t dynamic_extent = ~size_t(0);

template <class Index, size_t... Extents> struct extents {
    using index_type = Index;

    static constexpr size_t rank() { return sizeof...(Extents); }
    static constexpr size_t rank_dynamic() { return (0 + ... + (Extents == dynamic_extent)); }
    static constexpr size_t static_extent(size_t axis) {
        const size_t all[] = {Extents...};
        return all[axis];
    }

    KERNLET_INLINE constexpr extents()
        : __sizes{Index(Extents == dynamic_extent ? 0 : Extents)...} {}
    /// Of every axis, or of the dynamic ones.
    template <class... Given, class = void_t<decltype(Index(declval<Given>()))...>>
    KERNLET_INLINE constexpr extents(Given... given)
        : extents(array<Index, sizeof...(Given)>{Index(given)...}) {}
    template <class Given, size_t Count>
    KERNLET_INLINE constexpr extents(array<Given, Count> given) : extents() {
        static_assert(Count == rank() || Count == rank_dynamic(),
                      "extents take a size for each axis, or for each dynamic one");
        for (size_t axis = 0, next = 0; axis < rank(); ++axis) {
            if (static_extent(axis) == dynamic_extent) {
                __sizes[axis] = given[Count == rank() ? axis : next++];
            }
        }
    }
    template <class Given, size_t... Others>
    KERNLET_INLINE constexpr extents(extents<Given, Others...> other) : extents(other.__sizes) {}

    KERNLET_INLINE constexpr Index extent(size_t axis) const { return __sizes[axis]; }

    array<Index, sizeof...(Extents)> __sizes;
};

} // namespace metal

namespace __kl {
template <class Index, size_t Rank, size_t... Extents> struct dynamic_extents {
    using type = typename dynamic_extents<Index, Rank - 1, metal::dynamic_extent, Extents...>::type;
};
template <class Index, size_t... Extents> struct dynamic_extents<Index, 0, Extents...> {
    using type = metal::extents<Index, Extents...>;
};
} // namespace __kl

namespace metal {

template <class Index, size_t Rank>
using dextents = typename __kl::dynamic_extents<Index, Rank>::type;

struct tensor_handle {};
struct tensor_offset {};
struct tensor_inline {};

/// A slice keeps its tensor's pointer and ends, so that a loop of slices changes only offsets.
template <class T, class Extents, class Descriptor = tensor_handle, class... Tags> struct tensor {
    static_assert(!is_same_v<Descriptor, tensor_handle>,
                  "a tensor that the host binds is not supported. Take a pointer, and make a "
                  "tensor_inline of it.");
    using element_type = T;
    using value_type = remove_cv_t<T>;
    using extents_type = Extents;
    using index_type = typename Extents::index_type;
    using __indices = array<index_type, Extents::rank()>;

    KERNLET_INLINE tensor() : __data(), __ends(), __strides(), __offsets() {}
    KERNLET_INLINE tensor(T* data, Extents sizes)
        : __data(data), __ends(sizes.__sizes), __offsets() {
        for (size_t axis = 0; axis < get_rank(); ++axis) {
            __strides[axis] = axis == 0 ? 1 : __strides[axis - 1] * __ends[axis - 1];
        }
    }
    template <class Stride = index_type>
    KERNLET_INLINE tensor(T* data, Extents sizes, array<Stride, Extents::rank()> strides)
        : __data(data), __ends(sizes.__sizes), __offsets() {
        for (size_t axis = 0; axis < get_rank(); ++axis) {
            __strides[axis] = strides[axis];
        }
    }

    static constexpr size_t get_rank() { return Extents::rank(); }
    static constexpr size_t get_static_extent(size_t axis) { return Extents::static_extent(axis); }
    KERNLET_INLINE index_type get_extent(size_t axis) const {
        return get_static_extent(axis) != dynamic_extent ? index_type(get_static_extent(axis))
                                                         : __ends[axis] - __offsets[axis];
    }
    KERNLET_INLINE index_type get_stride(size_t axis) const { return __strides[axis]; }
    KERNLET_INLINE T* data_handle() const { return &(*this)[__indices()]; }

    template <class Index> KERNLET_INLINE T& operator[](array<Index, Extents::rank()> at) const {
        T* element = __data;
        for (size_t axis = 0; axis < get_rank(); ++axis) {
            element += long(__offsets[axis] + index_type(at[axis])) * __strides[axis];
        }
        return *element;
    }
    KERNLET_INLINE T& operator[](index_type at) const {
        static_assert(get_rank() == 1, "index a tensor of several axes with an array, or use get");
        return (*this)[__indices{at}];
    }
    template <class... Index> KERNLET_INLINE value_type get(Index... at) const {
        return (*this)[__indices{index_type(at)...}];
    }
    template <class... Index> KERNLET_INLINE void set(value_type value, Index... at) const {
        (*this)[__indices{index_type(at)...}] = value;
    }

    template <size_t... Sizes, class... Index> KERNLET_INLINE auto slice(Index... first) const {
        static_assert(sizeof...(Index) == get_rank() &&
                          (sizeof...(Sizes) == 0 || sizeof...(Sizes) == get_rank()),
                      "a slice takes an offset for each axis");
        tensor<T,
               conditional_t<sizeof...(Sizes) == 0, dextents<index_type, get_rank()>,
                             extents<index_type, Sizes...>>,
               Descriptor, Tags...>
            part;
        const __indices more{index_type(first)...};
        part.__data = __data;
        part.__strides = __strides;
        for (size_t axis = 0; axis < get_rank(); ++axis) {
            part.__ends[axis] = __end(axis, dynamic_extent);
            part.__offsets[axis] = __offsets[axis] + more[axis];
        }
        return part;
    }
    template <size_t... Sizes, class... Index>
    KERNLET_INLINE auto static_slice(Index... first) const {
        return slice<Sizes...>(first...);
    }

    /// Where it ends, for one who looks at only so many elements from its offset on.
    KERNLET_INLINE index_type __end(size_t axis, size_t reach) const {
        return get_static_extent(axis) >= reach
                   ? __ends[axis]
                   : min(__ends[axis], index_type(__offsets[axis] + get_static_extent(axis)));
    }

    T* __data;
    __indices __ends, __strides, __offsets;
};

template <class T, class Extents> tensor(T*, Extents) -> tensor<T, Extents, tensor_inline>;
template <class T, class Extents, class Stride = int>
tensor(T*, Extents, array<Stride, Extents::rank()>) -> tensor<T, Extents, tensor_inline>;

} // namespace metal
