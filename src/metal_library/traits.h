// Scalar names, and the type traits that the rest of the library is built on.
//
// The library and the user's code share the namespace kernlet::msl, which stands for Metal's global
// one. `__types` holds the names that Metal offers both there and in `metal`; `__kl` is private.

#define KERNLET_INLINE inline __attribute__((nodebug))

namespace __types {
using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = uchar;
using uint16_t = ushort;
using uint32_t = uint;
using uint64_t = ulong;
using size_t = ulong;
using ptrdiff_t = long;
using intptr_t = long;
using uintptr_t = ulong;
using nullptr_t = decltype(nullptr);
using half = _Float16;
using bfloat = __bf16;

template <class To, class From> KERNLET_INLINE constexpr To as_type(From value) {
    static_assert(sizeof(To) == sizeof(From), "as_type needs two types of the same size");
    return __builtin_bit_cast(To, value);
}
} // namespace __types
using namespace __types;

namespace metal {
using namespace __types;

template <class T, T constant> struct integral_constant {
    using value_type = T;
    using type = integral_constant;
    static constexpr T value = constant;
    constexpr operator T() const { return constant; }
    constexpr T operator()() const { return constant; }
};
template <bool constant> using bool_constant = integral_constant<bool, constant>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool test, class T = void> using enable_if_t = typename enable_if<test, T>::type;

template <bool, class A, class B> struct conditional { using type = A; };
template <class A, class B> struct conditional<false, A, B> { using type = B; };
template <bool test, class A, class B> using conditional_t = typename conditional<test, A, B>::type;

template <class...> using void_t = void;
template <class T> T&& declval();

template <class A, class B> constexpr bool is_same_v = false;
template <class T> constexpr bool is_same_v<T, T> = true;
template <class T> constexpr bool is_const_v = false;
template <class T> constexpr bool is_const_v<const T> = true;

template <class T> struct remove_cv { using type = T; };
template <class T> struct remove_cv<const T> { using type = T; };
template <class T> struct remove_cv<volatile T> { using type = T; };
template <class T> struct remove_cv<const volatile T> { using type = T; };
template <class T> using remove_cv_t = typename remove_cv<T>::type;

/// A promise that all threads have the same value, which changes nothing here.
template <class T> using uniform = T;
template <class T> constexpr T make_uniform(T value) { return value; }

// So that `using namespace raytracing` does not stop the other kernels of a file.
namespace raytracing {}
} // namespace metal

namespace __kl {
using metal::conditional_t;
using metal::enable_if;
using metal::enable_if_t;
using metal::is_same_v;
using metal::remove_cv_t;

// Only operators live beside these classes, so that argument-dependent lookup finds nothing else.
namespace values {

template <class T, int N, bool Packed = false> struct vector;
template <class T, int Columns, int Rows = Columns> struct matrix;
template <int... Lane> struct lane_list {};
struct padded {};

} // namespace values
using values::lane_list, values::matrix, values::padded, values::vector;

KERNLET_INLINE constexpr bool compiling() { return __builtin_is_constant_evaluated(); }

/// Of two numbers, the one of lower rank is converted.
enum : int { no_number, integer_rank, narrow_rank, float_rank };
template <class T> constexpr int rank = __is_enum(T) ? integer_rank : no_number;
template <> inline constexpr int rank<bool> = integer_rank;
template <> inline constexpr int rank<char> = integer_rank;
template <> inline constexpr int rank<signed char> = integer_rank;
template <> inline constexpr int rank<uchar> = integer_rank;
template <> inline constexpr int rank<short> = integer_rank;
template <> inline constexpr int rank<ushort> = integer_rank;
template <> inline constexpr int rank<int> = integer_rank;
template <> inline constexpr int rank<uint> = integer_rank;
template <> inline constexpr int rank<long> = integer_rank;
template <> inline constexpr int rank<ulong> = integer_rank;
template <> inline constexpr int rank<long long> = integer_rank;
template <> inline constexpr int rank<unsigned long long> = integer_rank;
template <> inline constexpr int rank<float> = float_rank;
template <> inline constexpr int rank<half> = narrow_rank;
template <> inline constexpr int rank<bfloat> = narrow_rank;

/// See compiler/read/msl/narrow_casts.cpp.
template <class T> using via = conditional_t<rank<remove_cv_t<T>> == narrow_rank, float, T>;
template <class T, class From> KERNLET_INLINE constexpr T convert(From from) {
    return T(static_cast<conditional_t<rank<From> == narrow_rank, via<T>, T>>(from));
}

/// The lanes of a number or a vector; anything else has none.
template <class T> struct shape {
    static constexpr int lanes = rank<T> != no_number;
    using scalar = T;
    template <class U> using with = U;
};
template <class T, int N, bool Packed> struct shape<vector<T, N, Packed>> {
    static constexpr int lanes = N;
    using scalar = T;
    template <class U> using with = vector<U, N>;
};
template <class T> using scalar_of = typename shape<T>::scalar;
/// The shape of T, with lanes of type U.
template <class T, class U> using like = typename shape<T>::template with<U>;

template <class T, bool = rank<T> == integer_rank> constexpr bool negative_values = rank<T> != 0;
template <class T> constexpr bool negative_values<T, true> = T(-1) < T(0);
} // namespace __kl

namespace metal {
template <class T> struct vec_elements : integral_constant<int, 0> {};
template <class T, int N, bool Packed>
struct vec_elements<__kl::vector<T, N, Packed>> : integral_constant<int, N> {};
template <class T> using make_scalar_t = __kl::scalar_of<remove_cv_t<T>>;

template <class T>
constexpr bool is_integral_v =
    __kl::rank<make_scalar_t<T>> == __kl::integer_rank && !__is_enum(make_scalar_t<T>);
template <class T>
constexpr bool is_floating_point_v = __kl::rank<make_scalar_t<T>> >= __kl::narrow_rank;
template <class T> constexpr bool is_signed_v = __kl::negative_values<make_scalar_t<T>>;
} // namespace metal
