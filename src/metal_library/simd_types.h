// <simd/simd.h>: the names under which headers shared with host code know Metal's types.

#define KERNLET_SHARED_VECTOR(name)                                                                \
    using simd_##name = name;                                                                      \
    using vector_##name = name;                                                                    \
    using simd_packed_##name = packed_##name;
#define KERNLET_SHARED_VECTORS(T)                                                                  \
    KERNLET_SHARED_VECTOR(T##2) KERNLET_SHARED_VECTOR(T##3) KERNLET_SHARED_VECTOR(T##4)
#define KERNLET_SHARED_MATRIX(name)                                                                \
    using simd_##name = name;                                                                      \
    using matrix_##name = name;
#define KERNLET_SHARED_MATRICES(columns)                                                           \
    KERNLET_SHARED_MATRIX(columns##x2)                                                             \
    KERNLET_SHARED_MATRIX(columns##x3) KERNLET_SHARED_MATRIX(columns##x4)

namespace __types {
KERNLET_SHARED_VECTORS(char)
KERNLET_SHARED_VECTORS(uchar)
KERNLET_SHARED_VECTORS(short)
KERNLET_SHARED_VECTORS(ushort)
KERNLET_SHARED_VECTORS(int)
KERNLET_SHARED_VECTORS(uint)
KERNLET_SHARED_VECTORS(long)
KERNLET_SHARED_VECTORS(ulong)
KERNLET_SHARED_VECTORS(half)
KERNLET_SHARED_VECTORS(float)
KERNLET_SHARED_MATRICES(half2)
KERNLET_SHARED_MATRICES(half3)
KERNLET_SHARED_MATRICES(half4)
KERNLET_SHARED_MATRICES(float2)
KERNLET_SHARED_MATRICES(float3)
KERNLET_SHARED_MATRICES(float4)
using simd_bool = bool;
} // namespace __types

namespace simd = metal;
