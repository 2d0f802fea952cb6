// The rest of <metal_type_traits>.

namespace __kl {
template <class T> struct identity { using type = T; };
template <class T> void accept(T);
template <class From, class To, class = void> constexpr bool converts = false;
template <class From, class To>
constexpr bool converts<From, To, decltype(accept<To>(metal::declval<From>()))> = true;
} // namespace __kl

namespace metal {
template <class T> struct remove_const : __kl::identity<T> {};
template <class T> struct remove_const<const T> : __kl::identity<T> {};
template <class T> struct remove_volatile : __kl::identity<T> {};
template <class T> struct remove_volatile<volatile T> : __kl::identity<T> {};
template <class T> struct remove_reference : __kl::identity<T> {};
template <class T> struct remove_reference<T&> : __kl::identity<T> {};
template <class T> struct remove_reference<T&&> : __kl::identity<T> {};
template <class T> struct remove_pointer : __kl::identity<T> {};
template <class T> struct remove_pointer<T*> : __kl::identity<T> {};
template <class T> struct remove_pointer<T* const> : __kl::identity<T> {};
template <class T> struct remove_extent : __kl::identity<T> {};
template <class T, size_t N> struct remove_extent<T[N]> : __kl::identity<T> {};
template <class T> struct remove_addrspace : __kl::identity<T> {};
template <class T> struct remove_cvref : remove_cv<typename remove_reference<T>::type> {};
template <class T> struct add_const : __kl::identity<const T> {};
template <class T> struct add_volatile : __kl::identity<volatile T> {};
template <class T> struct add_cv : __kl::identity<const volatile T> {};
template <class T> struct add_pointer : __kl::identity<typename remove_reference<T>::type*> {};
template <class T> struct add_lvalue_reference : __kl::identity<T&> {};
template <class T> struct add_rvalue_reference : __kl::identity<T&&> {};
template <class T> struct make_scalar : __kl::identity<make_scalar_t<T>> {};
template <class T> struct make_signed : __kl::identity<__kl::with_integers<T, true>> {};
template <class T> struct make_unsigned : __kl::identity<__kl::with_integers<T, false>> {};
template <class T> struct underlying_type : __kl::identity<__underlying_type(T)> {};
template <class... T> struct common_type : __kl::common<remove_cv_t<T>...> {};
template <class... T> using common_type_t = typename common_type<T...>::type;

#define KERNLET_TRANSFORM(name) template <class T> using name##_t = typename name<T>::type;
KERNLET_TRANSFORM(remove_const)
KERNLET_TRANSFORM(remove_volatile)
KERNLET_TRANSFORM(remove_reference)
KERNLET_TRANSFORM(remove_pointer)
KERNLET_TRANSFORM(remove_extent)
KERNLET_TRANSFORM(remove_addrspace)
KERNLET_TRANSFORM(remove_cvref)
KERNLET_TRANSFORM(add_const)
KERNLET_TRANSFORM(add_volatile)
KERNLET_TRANSFORM(add_cv)
KERNLET_TRANSFORM(add_pointer)
KERNLET_TRANSFORM(add_lvalue_reference)
KERNLET_TRANSFORM(add_rvalue_reference)
KERNLET_TRANSFORM(make_signed)
KERNLET_TRANSFORM(make_unsigned)
KERNLET_TRANSFORM(underlying_type)
template <class T> using decay_t = remove_cvref_t<T>;

#define KERNLET_PREDICATE_OF(name)                                                                 \
    template <class T> struct name : bool_constant<name##_v<T>> {};
#define KERNLET_PREDICATE(name, ...)                                                               \
    template <class T> constexpr bool name##_v = __VA_ARGS__;                                      \
    KERNLET_PREDICATE_OF(name)
KERNLET_PREDICATE_OF(is_const)
KERNLET_PREDICATE_OF(is_integral)
KERNLET_PREDICATE_OF(is_floating_point)
KERNLET_PREDICATE_OF(is_signed)
KERNLET_PREDICATE(is_unsigned, is_integral_v<T> && !is_signed_v<T>)
KERNLET_PREDICATE(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>)
KERNLET_PREDICATE(is_void, is_same_v<remove_cv_t<T>, void>)
KERNLET_PREDICATE(is_volatile, !is_same_v<remove_volatile_t<T>, T>)
KERNLET_PREDICATE(is_pointer, !is_same_v<remove_pointer_t<T>, T>)
KERNLET_PREDICATE(is_reference, !is_same_v<remove_reference_t<T>, T>)
KERNLET_PREDICATE(is_lvalue_reference, is_same_v<T&, T>)
KERNLET_PREDICATE(is_rvalue_reference, is_same_v<T&&, T> && !is_same_v<T&, T>)
KERNLET_PREDICATE(is_array, !is_same_v<remove_extent_t<T>, T>)
KERNLET_PREDICATE(is_enum, __is_enum(T))
KERNLET_PREDICATE(is_union, __is_union(T))
KERNLET_PREDICATE(is_class, __is_class(T) && !is_arithmetic_v<T>)
KERNLET_PREDICATE(is_empty, __is_empty(T))
KERNLET_PREDICATE(is_trivially_copyable, __is_trivially_copyable(T))
KERNLET_PREDICATE(is_vector, vec_elements<remove_cv_t<T>>::value != 0)
KERNLET_PREDICATE(is_scalar, __kl::rank<remove_cv_t<T>> != __kl::no_number || is_pointer_v<T>)

template <class A, class B> struct is_same : bool_constant<is_same_v<A, B>> {};
template <class A, class B> constexpr bool is_convertible_v = __kl::converts<A, B>;
template <class A, class B> struct is_convertible : bool_constant<is_convertible_v<A, B>> {};
template <class A, class B> constexpr bool is_base_of_v = __is_base_of(A, B);
template <class A, class B> struct is_base_of : bool_constant<is_base_of_v<A, B>> {};
template <class T, class... A> constexpr bool is_constructible_v = __is_constructible(T, A...);
template <class T, class... A>
struct is_constructible : bool_constant<is_constructible_v<T, A...>> {};

template <class... T> constexpr bool conjunction_v = (bool(T::value) && ...);
template <class... T> constexpr bool disjunction_v = (bool(T::value) || ...);
template <class T> constexpr bool negation_v = !T::value;
template <class... T> struct conjunction : bool_constant<conjunction_v<T...>> {};
template <class... T> struct disjunction : bool_constant<disjunction_v<T...>> {};
KERNLET_PREDICATE_OF(negation)
template <class T> struct alignment_of : integral_constant<size_t, alignof(T)> {};
template <class T> constexpr size_t alignment_of_v = alignof(T);

// Apple's private names for them, which public kernels use.
template <class... T> using _conjunction = conjunction<T...>;
template <class... T> using _disjunction = disjunction<T...>;
} // namespace metal
