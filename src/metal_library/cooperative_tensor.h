// <metal_cooperative_tensor>: a matrix, or a number for each of its rows or columns, that threads
// hold together.

namespace __kl {

enum TileUse { as_left, as_right, as_sums };

/// Has the compiler load a tile from a tensor's `first` column and row on, or store the last one.
/// With `turned`, its rows are the tensor's columns.
template <class Tensor>
KERNLET_INLINE void move_tile(const Tensor& tensor, bool stores, int use, int rows, int columns,
                              bool turned, int2 first = 0) {
    static_assert(Tensor::get_rank() == 2, "a matrix is a tensor of two axes");
    int ends[2], offsets[2];
    for (int axis = 0; axis < 2; ++axis) {
        const int wanted = (axis == 0) != turned ? columns : rows;
        offsets[axis] = tensor.__offsets[axis] + first[axis];
        ends[axis] = tensor.__end(axis, intrinsic::is_zero(first[axis]) ? padded(wanted)
                                                                        : metal::dynamic_extent);
        ends[axis] =
            wanted == padded(wanted) ? ends[axis] : metal::min(ends[axis], offsets[axis] + wanted);
    }
    intrinsic::move_tile(tensor.__data, stores, tile_number<typename Tensor::value_type>(), use,
                         padded(rows), padded(columns), turned, metal::max(ends[1], 0),
                         metal::max(ends[0], 0), tensor.__strides[1], tensor.__strides[0],
                         offsets[1], offsets[0]);
}

template <class Tensor, class Index> KERNLET_INLINE bool is_within(const Tensor& tensor, Index at) {
    bool within = true;
    for (size_t axis = 0; axis < Tensor::get_rank(); ++axis) {
        const long place = long(tensor.__offsets[axis]) + at[axis];
        within &= (place >= 0) & (place < tensor.__end(axis, metal::dynamic_extent));
    }
    return within;
}

} // namespace __kl

namespace metal {

template <int Count> struct execution_simdgroups { static constexpr int __count = Count; };
using execution_simdgroup = execution_simdgroups<1>;

template <class T, class Extents, class Layout> struct cooperative_tensor {
    using element_type = T;
    using value_type = T;
    using extents_type = Extents;
    using thread_index_type = ushort;
    using __layout = Layout;
    using __indices = array<int, Extents::rank()>;

    template <class Element> struct __iterator {
        using __layout = Layout;

        KERNLET_INLINE Element& operator*() const { return __elements[__index]; }
        KERNLET_INLINE __iterator& operator++() { return ++__index, *this; }
        KERNLET_INLINE __iterator operator++(int) { return {__elements, __index++}; }
        KERNLET_INLINE bool operator==(__iterator other) const { return __index == other.__index; }
        KERNLET_INLINE bool operator!=(__iterator other) const { return __index != other.__index; }
        KERNLET_INLINE bool is_valid_element() const {
            return cooperative_tensor::is_valid_element(__index);
        }
        KERNLET_INLINE __indices get_multidimensional_index() const {
            return cooperative_tensor::get_multidimensional_index(__index);
        }

        Element* __elements;
        int __index;
    };
    using iterator = __iterator<T>;
    using const_iterator = __iterator<const T>;

    static constexpr size_t get_rank() { return Extents::rank(); }
    static constexpr int get_extent(size_t axis) { return Extents::static_extent(axis); }
    KERNLET_INLINE static ushort get_capacity() { return Layout::count(); }
    KERNLET_INLINE static __indices get_multidimensional_index(int i) {
        if constexpr (get_rank() == 1) {
            return {Layout::place(0, i)};
        } else {
            return {Layout::place(0, i), Layout::place(1, i)};
        }
    }
    KERNLET_INLINE static bool is_valid_element(int i) {
        bool is_valid = true;
        if constexpr (get_rank() == 2) {
            is_valid = !Layout::is_spare();
        }
        return is_valid & __is_no_padding(i);
    }
    KERNLET_INLINE static bool get_mask(int i) { return is_valid_element(i); }

    KERNLET_INLINE T& operator[](int i) { return __elements[i]; }
    KERNLET_INLINE const T& operator[](int i) const { return __elements[i]; }
    KERNLET_INLINE T get(int i) const { return __elements[i]; }
    KERNLET_INLINE void set(int i, T value) { __elements[i] = value; }
    KERNLET_INLINE iterator get_iterator(int i) { return {__elements, i}; }
    KERNLET_INLINE const_iterator get_iterator(int i) const { return {__elements, i}; }
    KERNLET_INLINE iterator begin() { return get_iterator(0); }
    KERNLET_INLINE const_iterator begin() const { return get_iterator(0); }
    KERNLET_INLINE iterator end() { return get_iterator(get_capacity()); }
    KERNLET_INLINE const_iterator end() const { return get_iterator(get_capacity()); }
    template <class Other> KERNLET_INLINE iterator map_iterator(Other other) {
        return get_iterator(__index_for<typename Other::__layout>(other.__index));
    }
    template <class Other> KERNLET_INLINE const_iterator map_iterator(Other other) const {
        return get_iterator(__index_for<typename Other::__layout>(other.__index));
    }

    template <class Tensor> KERNLET_INLINE void load(const Tensor& from) {
        static_assert(is_same_v<typename Tensor::value_type, T>, "both tensors must hold one type");
        if constexpr (__is_tile()) {
            get_capacity();
            __kl::move_tile(from, false, __kl::as_sums, Layout::rows, Layout::columns, false);
            __kl::intrinsic::take_tile(__elements);
        } else {
            __visit([&](int i, __indices at) { __elements[i] = from[at]; }, from);
        }
    }
    template <class Tensor> KERNLET_INLINE void store(const Tensor& to) const {
        static_assert(is_same_v<typename Tensor::value_type, T>, "both tensors must hold one type");
        if constexpr (__is_tile()) {
            __give(T(0));
            __kl::move_tile(to, true, __kl::as_sums, Layout::rows, Layout::columns, false);
        } else {
            __visit([&](int i, __indices at) { to[at] = __elements[i]; }, to);
        }
    }

    static constexpr bool __is_tile() {
        if constexpr (get_rank() == 2) {
            return Layout::is_tile;
        }
        return false;
    }
    KERNLET_INLINE static bool __is_no_padding(int i) {
        bool within = true;
        for (size_t axis = 0; axis < get_rank(); ++axis) {
            if (get_extent(axis) != __kl::padded(get_extent(axis))) {
                within &= Layout::place(axis, i) < get_extent(axis);
            }
        }
        return within;
    }
    /// With `filling` for its padding.
    template <class U> KERNLET_INLINE auto __as(U filling) const {
        cooperative_tensor<U, Extents, Layout> copy;
        for (int i = 0; i < get_capacity(); ++i) {
            copy[i] = __kl::intrinsic::either(__is_no_padding(i), __kl::convert<U>(__elements[i]),
                                              filling);
        }
        return copy;
    }
    /// Hands the compiler its tile.
    KERNLET_INLINE void __give(T filling) const {
        __kl::intrinsic::give_tile(__as(filling).__elements, __kl::tile_number<T>(), Layout::height,
                                   Layout::width);
    }
    template <class Visit, class Tensor>
    KERNLET_INLINE void __visit(Visit visit, const Tensor& tensor) const {
        __kl::intrinsic::lane_barrier(0);
        for (int i = 0; i < get_capacity(); ++i) {
            if (const __indices at = get_multidimensional_index(i);
                is_valid_element(i) & __kl::is_within(tensor, at)) {
                visit(i, at);
            }
        }
        __kl::intrinsic::lane_barrier(0);
    }
    template <class Other> KERNLET_INLINE static bool __can_map() {
        if constexpr (get_rank() == 1 && !is_same_v<Other, Layout>) {
            return Layout::matrix::template has_slots_of<Other>(Layout::axis);
        }
        return is_same_v<Other, Layout>;
    }
    template <class Other> KERNLET_INLINE static int __index_for(int i) {
        __kl::intrinsic::insist(
            __can_map<Other>(),
            "map_iterator needs two cooperative tensors for which is_iterator_compatible holds");
        if constexpr (get_rank() == 1 && !is_same_v<Other, Layout>) {
            return Other::slot_of(Layout::axis, i);
        }
        return i;
    }

    T __elements[Layout::most] = {};
};

} // namespace metal
