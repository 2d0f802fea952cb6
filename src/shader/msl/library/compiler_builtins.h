// The built-ins of clang that kernels use in constant expressions, and that NVRTC lacks.

#if KERNLET_CUDA
constexpr int __builtin_popcount(uint x) { return x ? 1 + __builtin_popcount(x & (x - 1)) : 0; }
constexpr int __builtin_ctz(uint x) { return __builtin_popcount(~x & (x - 1)); }
constexpr int __builtin_clz(uint x) { return x ? __builtin_clz(x >> 1) - 1 : 32; }
#endif
