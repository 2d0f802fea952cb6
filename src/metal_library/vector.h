// Vectors and packed vectors, with Metal's sizes and alignment.

// The swizzles that are also the names of a user's fields. These have methods of the same names as
// the rewriter gives such a field, and a member that serves only `decltype`.
// The rewriter lists them in KERNLET_NAMED_SWIZZLES.

namespace __kl {
template <class T, int N, bool Packed>
constexpr int vector_alignment = sizeof(T) * (Packed   ? 1
                                              : N == 3 ? 4
                                                       : N & -N);

namespace values {
template <class T, int N> struct named_lanes { T lanes[N]; };
// clang-format off
template <class T> struct named_lanes<T, 2> { union { T x, r; }; union { T y, g; }; };
template <class T> struct named_lanes<T, 3> {
    union { T x, r; }; union { T y, g; }; union { T z, b; };
};
template <class T> struct named_lanes<T, 4> {
    union { T x, r; }; union { T y, g; }; union { T z, b; }; union { T w, a; };
};
// clang-format on

template <class Vector, int... Lane> struct swizzle;

template <class T, int N, bool Packed>
struct alignas(vector_alignment<T, N, Packed>) vector : named_lanes<T, N> {
    vector() = default;
    vector(const vector&) = default;
    // Assigning to a temporary, such as a swizzle that was read, must not compile.
    vector& operator=(const vector&) & = default;
    // As templates these two leave it trivial to copy.
    template <class = void>
    KERNLET_INLINE vector(const volatile vector& from) : named_lanes<T, N>{} {
        for (int i = 0; i < N; ++i) {
            (*this)[i] = from[i];
        }
    }
    template <class = void> KERNLET_INLINE void operator=(vector from) volatile& {
        for (int i = 0; i < N; ++i) {
            (*this)[i] = from[i];
        }
    }

    template <class S, enable_if_t<rank<S> != no_number, int> = 0>
    KERNLET_INLINE constexpr vector(S scalar) : named_lanes<T, N>{} {
        const T value = convert<T>(scalar);
        if constexpr (N >= 2 && N <= 4) {
            this->x = this->y = __lane<2 % N>(*this) = __lane<3 % N>(*this) = value;
        } else {
            for (T& lane : this->lanes) {
                lane = value;
            }
        }
    }
    template <bool Other>
    KERNLET_INLINE constexpr vector(const vector<T, N, Other>& same) : named_lanes<T, N>(same) {}
    template <class U, bool Other, enable_if_t<!is_same_v<T, U>, int> = 0>
    KERNLET_INLINE constexpr explicit vector(vector<U, N, Other> from) : named_lanes<T, N>{} {
        __fill<0>(from);
    }
    /// From scalars, or from objects of a user's class that convert to one.
    template <class... S, enable_if_t<sizeof...(S) == N && N != 1 &&
                                          ((shape<S>::lanes < 2 && !is_same_v<S, padded>)&&...),
                                      int> = 0>
    KERNLET_INLINE constexpr vector(S... scalars) : named_lanes<T, N>{convert<T>(scalars)...} {}
    template <class... S,
              enable_if_t<(sizeof...(S) > 1 && sizeof...(S) < N) && (shape<S>::lanes && ...) &&
                              (shape<S>::lanes + ... + 0) == N,
                          long> = 0>
    KERNLET_INLINE constexpr vector(S... parts) : named_lanes<T, N>{} {
        __fill<0>(parts...);
    }

    /// For a list in braces, which may leave the last lanes zero.
    template <class... S>
    KERNLET_INLINE constexpr vector(padded, S... parts) : named_lanes<T, N>{} {
        *this = vector(0);
        __fill<0>(parts...);
    }

    KERNLET_INLINE volatile T& operator[](long index) const volatile& {
        return __at<volatile T>(const_cast<vector&>(*this), index);
    }
    KERNLET_INLINE constexpr T& operator[](long index) & { return __at<T>(*this, index); }
    KERNLET_INLINE constexpr const T& operator[](long index) const& {
        return __at<const T>(*this, index);
    }

    // The rewriter turns swizzles into these two. xyzw are 0 to 3 and rgba 4 to 7.
    template <int... Lane>
    KERNLET_INLINE constexpr vector<T, sizeof...(Lane)> __read(lane_list<Lane...>) const {
        static_assert(((Lane % 4 < N) && ...), "the swizzle names a lane that the vector lacks");
        return {__lane<Lane % 4>(*this)...};
    }
    template <int... Lane> KERNLET_INLINE auto __read(lane_list<Lane...> lanes) const volatile {
        return vector(*this).__read(lanes);
    }
    template <int... Lane> KERNLET_INLINE auto __write(lane_list<Lane...> lanes) volatile& {
        return const_cast<vector&>(*this).__write(lanes);
    }
    template <int... Lane>
    KERNLET_INLINE constexpr swizzle<vector, Lane % 4 ...> __write(lane_list<Lane...>) & {
        return {*this};
    }
#define KERNLET_NAMED_SWIZZLE(name, ...)                                                           \
    KERNLET_INLINE constexpr auto __read_##name() const {                                          \
        return __read(lane_list<__VA_ARGS__>{});                                                   \
    }                                                                                              \
    KERNLET_INLINE constexpr auto __write_##name()& { return __write(lane_list<__VA_ARGS__>{}); }  \
    static vector<T, sizeof #name - 1> name;
    KERNLET_NAMED_SWIZZLES
#undef KERNLET_NAMED_SWIZZLE

    template <int I, class Self> static KERNLET_INLINE constexpr auto& __lane(Self& self) {
        // clang-format off
        if constexpr (N < 2 || N > 4) return self.lanes[I];
        else if constexpr (I == 0) return self.x;
        else if constexpr (I == 1) return self.y;
        else if constexpr (I == 2) return self.z;
        else return self.w;
        // clang-format on
    }

  private:
    template <class Lane, class Self>
    static KERNLET_INLINE constexpr Lane& __at(Self& self, long i) {
        if constexpr (N < 2 || N > 4) {
            return self.lanes[i];
        } else if (compiling()) {
            return i == 0   ? self.x
                   : i == 1 ? self.y
                   : i == 2 ? __lane<2 % N>(self)
                            : __lane<3 % N>(self);
        } else {
            return reinterpret_cast<Lane(&)[N]>(self)[i];
        }
    }

    /// Sets the lanes from `To` on, starting with lane `From` of `first`.
    template <int To, int From = 0, class First, class... Rest>
    KERNLET_INLINE constexpr void __fill(const First& first, const Rest&... rest) {
        static_assert(To < N, "these parts have more lanes than the vector");
        if constexpr (shape<First>::lanes < 2) {
            __lane<To>(*this) = convert<T>(first);
        } else {
            __lane<To>(*this) = convert<T>(First::template __lane<From>(first));
        }
        if constexpr (From + 1 < shape<First>::lanes) {
            __fill<To + 1, From + 1>(first, rest...);
        } else if constexpr (sizeof...(Rest) > 0) {
            __fill<To + 1>(rest...);
        }
    }
};

} // namespace values
} // namespace __kl

namespace __types {
template <class T, int N> using vec = __kl::vector<T, N, false>;
template <class T, int N> using packed_vec = __kl::vector<T, N, true>;

#define KERNLET_VECTORS(name, T)                                                                   \
    using name##2 = __kl::vector<T, 2>;                                                            \
    using name##3 = __kl::vector<T, 3>;                                                            \
    using name##4 = __kl::vector<T, 4>;                                                            \
    using packed_##name##2 = __kl::vector<T, 2, true>;                                             \
    using packed_##name##3 = __kl::vector<T, 3, true>;                                             \
    using packed_##name##4 = __kl::vector<T, 4, true>;
KERNLET_VECTORS(bool, bool)
KERNLET_VECTORS(char, char)
KERNLET_VECTORS(uchar, uchar)
KERNLET_VECTORS(short, short)
KERNLET_VECTORS(ushort, ushort)
KERNLET_VECTORS(int, int)
KERNLET_VECTORS(uint, uint)
KERNLET_VECTORS(long, long)
KERNLET_VECTORS(ulong, ulong)
KERNLET_VECTORS(half, half)
KERNLET_VECTORS(bfloat, bfloat)
KERNLET_VECTORS(float, float)
} // namespace __types

static_assert(char(-1) < 0, "Metal's char is signed");
