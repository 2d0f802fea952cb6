// <metal_geometric>. Sums of halves are kept in float, which only makes them more exact.

namespace __kl {
template <class... V>
using geometric_t = enable_if_t<(shape<floating_t<V...>>::lanes > 1), floating_t<V...>>;

template <class V> using widened = like<V, builtin<scalar_of<V>>>;
template <class V> KERNLET_INLINE constexpr auto wide_dot(V a, V b) {
    return fold([](auto p, auto q) { return p + q; }, widened<V>(a) * widened<V>(b));
}
} // namespace __kl

namespace metal {
template <class A, class B, class V = __kl::geometric_t<A, B>>
KERNLET_INLINE constexpr __kl::scalar_of<V> dot(A a, B b) {
    return __kl::wide_dot<V>(a, b);
}
template <class A, class B, class V = __kl::geometric_t<A, B>>
KERNLET_INLINE constexpr enable_if_t<__kl::shape<V>::lanes == 3, V> cross(A a, B b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
template <class... A, class V = __kl::geometric_t<A...>>
KERNLET_INLINE constexpr __kl::scalar_of<V> length_squared(A... a) {
    return __kl::wide_dot<V>(a..., a...);
}
template <class... A, class V = __kl::floating_t<A...>>
KERNLET_INLINE __kl::scalar_of<V> length(A... a) {
    return sqrt(__kl::wide_dot<V>(a..., a...));
}
template <class A, class B, class V = __kl::geometric_t<A, B>>
KERNLET_INLINE constexpr __kl::scalar_of<V> distance_squared(A a, B b) {
    return length_squared(a - b);
}
template <class A, class B, class V = __kl::floating_t<A, B>>
KERNLET_INLINE __kl::scalar_of<V> distance(A a, B b) {
    return length(a - b);
}
template <class... A, class V = __kl::geometric_t<A...>> KERNLET_INLINE V normalize(A... a) {
    return V(__kl::widened<V>(a...) * rsqrt(__kl::wide_dot<V>(a..., a...)));
}
template <class A, class B, class C, class V = __kl::geometric_t<A, B, C>>
KERNLET_INLINE V faceforward(A normal, B incident, C reference) {
    return dot(reference, incident) < 0 ? V(normal) : -V(normal);
}
template <class A, class B, class V = __kl::geometric_t<A, B>>
KERNLET_INLINE V reflect(A incident, B normal) {
    return incident - 2 * dot(normal, incident) * normal;
}
template <class A, class B, class V = __kl::geometric_t<A, B>>
KERNLET_INLINE V refract(A incident, B normal, __kl::builtin<__kl::scalar_of<V>> eta) {
    const auto cosine = __kl::wide_dot<V>(normal, incident);
    const auto k = 1 - eta * eta * (1 - cosine * cosine);
    return k < 0 ? V(0) : eta * incident - (eta * cosine + sqrt(k)) * normal;
}
} // namespace metal
