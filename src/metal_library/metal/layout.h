// Lets the compiler write down the sizes and offsets of a kernel's buffers, for reflection.

/// In the `__describe` method that the rewriter gives each of the user's structs.
#define KERNLET_FIELD(name)                                                                        \
    __out.put(KERNLET_OFFSETOF(__S, name));                                                        \
    __kl::describe<decltype(__S::name)>(__out);

namespace __kl {
/// Without `values` it only counts.
struct writer {
    unsigned long long* values;
    int count;

    constexpr void put(unsigned long long value) {
        if (values) {
            values[count] = value;
        }
        ++count;
    }
    template <class... T> constexpr void put(unsigned long long first, T... rest) {
        put(first);
        (put(rest), ...);
    }
};

/// An array of `length` elements, if `code` says so.
template <class T, class = void> struct sequence { static constexpr unsigned code = 0; };
template <class T, size_t N, unsigned kind> struct sequence_of {
    using element = T;
    static constexpr unsigned code = kind;
    static constexpr size_t length = N;
};
template <class T, size_t N> struct sequence<T[N]> : sequence_of<T, N, layout_codes::array> {};
template <class T, int N, bool Packed>
struct sequence<vector<T, N, Packed>>
    : sequence_of<T, N, Packed ? layout_codes::packed_vector : layout_codes::vector> {};
template <class T, int C, int R>
struct sequence<matrix<T, C, R>> : sequence_of<vector<T, R>, C, layout_codes::matrix> {};

/// What a class of the library lies in memory as.
template <class T, class = void> struct stored { using type = T; };
template <class T> struct stored<T, metal::void_t<typename T::__stored>> {
    using type = typename T::__stored;
};

template <class T, class = void> constexpr bool has_fields = false;
template <class T>
constexpr bool has_fields<T, decltype(T::template __describe<T>(metal::declval<writer&>()))> = true;
template <class T, class = void> constexpr bool is_resource = false;
template <class T> constexpr bool is_resource<T, metal::void_t<typename T::__resource>> = true;

template <class Qualified> constexpr void describe(writer& out) {
    using T = remove_cv_t<Qualified>;
    if constexpr (rank<T> == integer_rank) {
        const int log_size = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
        const bool is_signed = long(T(-1)) < 0 && (sizeof(T) < 8 || T(-1) < T(0));
        out.put(is_same_v<T, bool>
                    ? 0
                    : (is_signed ? layout_codes::int8 : layout_codes::uint8) + log_size,
                sizeof(T));
    } else if constexpr (rank<T> != no_number) {
        out.put(is_same_v<T, half>     ? layout_codes::float16
                : is_same_v<T, bfloat> ? layout_codes::bfloat16
                                       : layout_codes::float32,
                sizeof(T));
    } else if constexpr (sequence<T>::code != 0) {
        out.put(sequence<T>::code, sizeof(T), sequence<T>::length);
        describe<typename sequence<T>::element>(out);
    } else if constexpr (!is_same_v<typename stored<T>::type, T>) {
        describe<typename stored<T>::type>(out);
    } else {
        static_assert((__is_class(T) || __is_union(T)) && !is_resource<T>,
                      "argument buffers, which hold pointers or textures, are not supported");
        out.put(layout_codes::record, sizeof(T));
        if constexpr (has_fields<T>) {
            T::template __describe<T>(out);
        } else {
            out.put(~0ull);
        }
    }
}

template <class Parameter> struct buffer_layout {
    static constexpr void write(writer& out) {
        using Target = typename target<Parameter>::type;
        using T = remove_cv_t<Target>;
        constexpr bool pointer = target<Parameter>::pointer;
        constexpr bool untyped =
            pointer && (is_same_v<T, void> || is_same_v<T, char> || is_same_v<T, uchar>);
        out.put(!metal::is_const_v<Target>, pointer, untyped);
        describe<conditional_t<untyped, uchar, T>>(out);
    }
};

template <class Parameter> struct texture_layout {
    static constexpr void write(writer& out) {
        using T = value_of<Parameter>;
        out.put(T::__dimension, T::__sample, T::__writable);
    }
};

template <class... Layout> struct layout_table {
    static constexpr int length() {
        writer out{nullptr, 0};
        (Layout::write(out), ...);
        return out.count + 1;
    }
    static constexpr auto make() {
        struct {
            unsigned long long values[length()];
        } table{};
        writer out{table.values, 0};
        (Layout::write(out), ...);
        return table;
    }
};
} // namespace __kl
