// The macros of Metal's headers that are no constants of float or half.

#define METAL_FUNC inline
#define METAL_INTERNAL static METAL_FUNC
#define NULL nullptr
#define offsetof __builtin_offsetof
#if KERNLET_ASSERTS
#define assert(...)                                                                                \
    (bool(__VA_ARGS__) ? void() : ::kernlet::msl::__kl::intrinsic::require(false, #__VA_ARGS__))
#else
#define assert(...) ((void)0)
#endif

#define KERNLET_BFLOAT_BITS(bits) __builtin_bit_cast(__bf16, (unsigned short)bits)
#define HUGE_VALBF KERNLET_BFLOAT_BITS(0x7f80)
#define MAXBFLOAT BFLT_MAX
#define BFLT_MAX KERNLET_BFLOAT_BITS(0x7f7f)
#define BFLT_MIN KERNLET_BFLOAT_BITS(0x0080)
#define BFLT_EPSILON KERNLET_BFLOAT_BITS(0x3c00)
#define INT8_MAX SCHAR_MAX
#define INT8_MIN SCHAR_MIN
#define UINT8_MAX UCHAR_MAX
#define INT16_MAX SHRT_MAX
#define INT16_MIN SHRT_MIN
#define UINT16_MAX USHRT_MAX
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX LONG_MAX
#define INT64_MIN LONG_MIN
#define UINT64_MAX ULONG_MAX
#define SIZE_MAX ULONG_MAX
#define KERNLET_BFLOAT(value) ((__bf16)value)
#define M_E_BF KERNLET_BFLOAT(M_E_F)
#define M_LOG2E_BF KERNLET_BFLOAT(M_LOG2E_F)
#define M_LOG10E_BF KERNLET_BFLOAT(M_LOG10E_F)
#define M_LN2_BF KERNLET_BFLOAT(M_LN2_F)
#define M_LN10_BF KERNLET_BFLOAT(M_LN10_F)
#define M_PI_BF KERNLET_BFLOAT(M_PI_F)
#define M_PI_2_BF KERNLET_BFLOAT(M_PI_2_F)
#define M_PI_4_BF KERNLET_BFLOAT(M_PI_4_F)
#define M_1_PI_BF KERNLET_BFLOAT(M_1_PI_F)
#define M_2_PI_BF KERNLET_BFLOAT(M_2_PI_F)
#define M_2_SQRTPI_BF KERNLET_BFLOAT(M_2_SQRTPI_F)
#define M_SQRT2_BF KERNLET_BFLOAT(M_SQRT2_F)
#define M_SQRT1_2_BF KERNLET_BFLOAT(M_SQRT1_2_F)
