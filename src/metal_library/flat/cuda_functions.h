// The functions that generated kernels call, on an NVIDIA GPU. cpu_functions.h has the same names.

namespace kernlet::flat {

#define KERNLET_FROM_CUDA(name, function, ...)                                                     \
    KERNLET_OPERATION(name, if constexpr (sizeof(T) == 4) return ::function##f(__VA_ARGS__);       \
                      else return ::function(__VA_ARGS__))
#define KERNLET_SAME_NAME(name) KERNLET_FROM_CUDA(name, name, a)
KERNLET_SAME_NAME(acos)
KERNLET_SAME_NAME(acosh)
KERNLET_SAME_NAME(asin)
KERNLET_SAME_NAME(asinh)
KERNLET_SAME_NAME(atan)
KERNLET_SAME_NAME(atanh)
KERNLET_SAME_NAME(ceil)
KERNLET_SAME_NAME(cos)
KERNLET_SAME_NAME(cosh)
KERNLET_SAME_NAME(exp)
KERNLET_SAME_NAME(exp2)
KERNLET_SAME_NAME(floor)
KERNLET_SAME_NAME(log)
KERNLET_SAME_NAME(log2)
KERNLET_SAME_NAME(rint)
KERNLET_SAME_NAME(sin)
KERNLET_SAME_NAME(sinh)
KERNLET_SAME_NAME(sqrt)
KERNLET_SAME_NAME(tan)
KERNLET_SAME_NAME(tanh)
KERNLET_SAME_NAME(trunc)
KERNLET_FROM_CUDA(absolute, fabs, a)
KERNLET_FROM_CUDA(atan2, atan2, a, b)
KERNLET_FROM_CUDA(fma, fma, a, b, c)
KERNLET_FROM_CUDA(ldexp, ldexp, a, int(b))
KERNLET_FROM_CUDA(pow, pow, a, b)
KERNLET_FROM_CUDA(remainder, fmod, a, b)

KERNLET_OPERATION(negate, return -a)
KERNLET_OPERATION(minimum, return ::min(a, b))
KERNLET_OPERATION(maximum, return ::max(a, b))
KERNLET_OPERATORS
KERNLET_OPERATION(rounded_product, if constexpr (sizeof(T) == 4) return __fmul_rn(a, b);
                  else return __dmul_rn(a, b))
// A subnormal number may be read as zero, which makes this one instruction, not four.
KERNLET_OPERATION(rsqrt, if constexpr (sizeof(T) == 8) return ::rsqrt(a); f32 x = a;
                  asm("rsqrt.approx.ftz.f32 %0, %0;"
                      : "+f"(x));
                  return x)
KERNLET_OPERATION(fraction_of, return ::modf(a, &b))
KERNLET_OPERATION(significand_of, int exponent; return ::frexp(a, &exponent))
KERNLET_OPERATION(exponent_of, int exponent; ::frexp(a, &exponent); return exponent)

KERNLET_OPERATION(from_half, R x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(u16(a))); return x)
KERNLET_OPERATION(to_half, u16 x; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(x) : "f"(a)); return x)
// The hardware saturates. Only between 32-bit types does it also make 0 of NaN.
KERNLET_OPERATION(to_signed, if constexpr (sizeof(R) + sizeof(T) == 8) return __float2int_rz(a);
                  return a != a           ? 0
                         : sizeof(R) == 4 ? R(__double2int_rz(a))
                                          : R(__double2ll_rz(a)))
KERNLET_OPERATION(to_unsigned, if constexpr (sizeof(R) + sizeof(T) == 8) return __float2uint_rz(a);
                  return a != a           ? 0
                         : sizeof(R) == 4 ? R(__double2uint_rz(a))
                                          : R(__double2ull_rz(a)))

KERNLET_OPERATION(count_bits, return sizeof(T) == 4 ? __popc(a) : __popcll(a))
KERNLET_OPERATION(leading_zeros, return sizeof(T) == 4 ? __clz(a) : __clzll(a))
KERNLET_OPERATION(reverse_bits, return sizeof(T) == 4 ? __brev(a) : __brevll(a))

#if __CUDA_ARCH__ >= 610
#define KERNLET_DOT(name, types, A, B)                                                             \
    KERNLET_OPERATION(name, asm("dp4a." types " %0, %1, %2, 0;"                                    \
                                : "=r"(c)                                                          \
                                : "r"(a), "r"(b));                                                 \
                      return c)
#else
#define KERNLET_DOT(name, types, A, B)                                                             \
    KERNLET_OPERATION(name, for (u32 i = 0; i < 32; i += 8) c += A(a >> i) * B(b >> i); return c)
#endif
KERNLET_DOT(dot_signed, "s32.s32", i8, i8)
KERNLET_DOT(dot_unsigned, "u32.u32", u8, u8)
KERNLET_DOT(dot_mixed, "s32.u32", i8, u8)

// cuda/execution.h has the other atomic operations, on integers.
using execution::atomic_add;
KERNLET_INLINE f64 atomic_add(f64* at, f64 value) { return atomicAdd(at, value); }
template <class T> KERNLET_INLINE u32 atomic_compare_swap_short(T* at, u32 expected, u32 value) {
    return atomicCAS(at, T(expected), T(value));
}
KERNLET_INLINE u32 atomic_min_signed(u32* at, u32 value) { return atomicMin((i32*)at, i32(value)); }
KERNLET_INLINE u32 atomic_max_signed(u32* at, u32 value) { return atomicMax((i32*)at, i32(value)); }
KERNLET_INLINE u64 atomic_min_signed(u64* at, u64 value) { return atomicMin((i64*)at, i64(value)); }
KERNLET_INLINE u64 atomic_max_signed(u64* at, u64 value) { return atomicMax((i64*)at, i64(value)); }

} // namespace kernlet::flat
