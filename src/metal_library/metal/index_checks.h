// What the rewriter makes of `a[i]`, `*p`, `p->x` and assignments under `debug`. An access outside
// its array goes to spare memory.

namespace __kl {

/// Says where the accesses, barriers and shuffles that come next are.
KERNLET_INLINE constexpr void here(uint site) {
#if KERNLET_WATCHED
    if (!compiling()) {
        watch::enter_site(site);
    }
#endif
}

/// Stands before a `return` that is not the last statement of its function.
KERNLET_INLINE constexpr void leaving() {
#if KERNLET_WATCHED
    if (!compiling()) {
        watch::enter_return();
    }
#endif
}

template <class T> constexpr bool is_data_pointer = false;
template <class T>
constexpr bool is_data_pointer<T*> = metal::is_const_v<const T> && !is_same_v<remove_cv_t<T>, void>;

template <class T> struct bare { using type = remove_cv_t<T>; };
template <class T> struct bare<T&> : bare<T> {};

template <class T> KERNLET_INLINE T* spare_for(T*) { return (T*)&spare_memory<remove_cv_t<T>>; }

template <class T> KERNLET_INLINE constexpr T* step_from(uint site, T* from, long index) {
    if (compiling()) {
        return from + index;
    }
    // In integers, since the result may be outside any object.
    const ulong to = ulong(from) + index * sizeof(T);
    return may_reach(site, ulong(from), to, sizeof(T)) ? (T*)to : spare_for(from);
}

/// `pointer`, if what it points at may be touched. Anything else with a `*` or `->` stays as it is.
template <class P> KERNLET_INLINE constexpr decltype(auto) reach(uint site, P&& pointer) {
    using Pointer = typename bare<P>::type;
    here(site);
    if constexpr (is_checked<Pointer>) {
        Pointer result = pointer;
        result.__bounds.site = site;
        if (!result.__bounds.fault) {
            result.__address = step_from(site, result.__raw(), 0);
        }
        return result;
    } else if constexpr (is_data_pointer<Pointer>) {
        return step_from(site, pointer, 0);
    } else {
        return static_cast<P&&>(pointer);
    }
}

/// Whether `address` is in a buffer, and in which.
KERNLET_OUT_OF_LINE uint buffer_at(const volatile void* address) {
    for (const known_variable& variable : variables) {
        if (ulong(address) - ulong(variable.data) < variable.size &&
            variable.memory == Memory::buffer) {
            return variable.name;
        }
    }
    return 0;
}

/// `items[index]`. Only the `last` subscript of a chain comes before an access.
template <bool last, class Items, class I>
KERNLET_INLINE constexpr decltype(auto) at(uint site, Items&& items, I index) {
    using Plain = typename bare<Items>::type;
    constexpr ulong length = indexed<Plain>::length;
    if constexpr (last) {
        here(site);
    }
    if constexpr (is_checked<Plain>) {
        Plain pointer = items;
        pointer.__bounds.site = site;
        return pointer.__bounds.fault ? pointer[long(index)]
                                      : *step_from(site, pointer.__raw(), long(index));
    } else if constexpr (is_data_pointer<Plain>) {
        return *step_from(site, items, long(index));
    } else if constexpr (length != 0) {
        if (ulong(long(index)) < length) {
            return items[index];
        }
        auto* const first = __builtin_addressof(items[0]);
        // An array of one is how C ends a struct in an array of any length.
        if (length == 1 && buffer_at(first) != 0) {
            return *step_from(site, first, long(index));
        }
        if (KERNLET_CHECK_BOUNDS) {
            report(FaultKind::bounds, site, 0, long(index), length);
        }
        return *spare_for(first);
    } else {
        return static_cast<Items&&>(items)[index];
    }
}

/// The pointer that simdgroup_load or simdgroup_store is given.
template <class P> struct tile_pointer {
    uint site;
    P pointer;

    KERNLET_INLINE bool admit(ulong stride, ulong2 origin) {
        here(site);
        if constexpr (is_checked<P>) {
            pointer.__bounds.site = site;
            if (pointer.__bounds.fault) {
                return true; // checked.h tests it
            }
        }
        constexpr ulong size = sizeof(*pointer);
        return may_reach(site, ulong(pointer),
                         ulong(pointer) + (origin.y * stride + origin.x) * size, size,
                         7 * stride + 8);
    }
};
template <class P> KERNLET_INLINE tile_pointer<P> tile_at(uint site, P pointer) {
    return {site, pointer};
}

template <class T> KERNLET_INLINE bool holds_nan(const T& value) {
    if constexpr (rank < T >> integer_rank) {
        return float(value) != float(value);
    } else if constexpr (indexed<T>::length != 0) {
        bool found = false;
        for (uint i = 0; i < indexed<T>::length; ++i) {
            found |= holds_nan(value[i]);
        }
        return found;
    } else {
        return false;
    }
}

/// `storing(site, a).place = b` looks at `a` once it has its new value.
template <class Place> struct store {
    uint site;
    Place&& place;

    KERNLET_INLINE ~store() { check(place); }

    template <class T> KERNLET_INLINE void check(const T& value) const {
        check(value, __builtin_addressof(value));
    }
    template <class Vector, int... Lane>
    KERNLET_INLINE void check(const values::swizzle<Vector, Lane...>& lanes) const {
        check(lanes.target.__read(lane_list<Lane...>{}), &lanes.target);
    }
    template <class T>
    KERNLET_INLINE void check(const T& value, const volatile void* address) const {
        if (holds_nan(const_cast<const remove_cv_t<T>&>(value))) {
            if (const uint name = buffer_at(address)) {
                report(FaultKind::nan, site, name);
            }
        }
    }
};
template <class Place> KERNLET_INLINE store<Place> storing(uint site, Place&& place) {
    return {site, static_cast<Place&&>(place)};
}
} // namespace __kl

namespace metal {
template <class Matrix, class P>
KERNLET_INLINE void simdgroup_load(Matrix& tile, __kl::tile_pointer<P> from, ulong stride = 8,
                                   ulong2 origin = 0, bool transposed = false) {
    tile = Matrix(0);
    if (from.admit(stride, origin)) {
        simdgroup_load(tile, from.pointer, stride, origin, transposed);
    }
}
template <class Matrix, class P>
KERNLET_INLINE void simdgroup_store(Matrix tile, __kl::tile_pointer<P> to, ulong stride = 8,
                                    ulong2 origin = 0, bool transposed = false) {
    if (to.admit(stride, origin)) {
        simdgroup_store(tile, to.pointer, stride, origin, transposed);
    }
}
} // namespace metal
