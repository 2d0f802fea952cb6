// The macros of Metal's headers.

#define KERNLET_HALF_BITS(bits) __builtin_bit_cast(_Float16, (unsigned short)bits)

#define INFINITY __builtin_bit_cast(float, 0x7f800000u)
#define NAN __builtin_bit_cast(float, 0x7fc00000u)
#define HUGE_VALF INFINITY
#define HUGE_VALH KERNLET_HALF_BITS(0x7c00)
#define MAXFLOAT FLT_MAX
#define MAXHALF HALF_MAX
#define FP_ILOGB0 INT_MIN
#define FP_ILOGBNAN INT_MIN

#define FLT_DIG 6
#define FLT_MANT_DIG 24
#define FLT_MAX_10_EXP 38
#define FLT_MAX_EXP 128
#define FLT_MIN_10_EXP (-37)
#define FLT_MIN_EXP (-125)
#define FLT_RADIX 2
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f

#define HALF_DIG 3
#define HALF_MANT_DIG 11
#define HALF_MAX_10_EXP 4
#define HALF_MAX_EXP 16
#define HALF_MIN_10_EXP (-4)
#define HALF_MIN_EXP (-13)
#define HALF_RADIX 2
#define HALF_MAX KERNLET_HALF_BITS(0x7bff)
#define HALF_MIN KERNLET_HALF_BITS(0x0400)
#define HALF_EPSILON KERNLET_HALF_BITS(0x1400)

#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define CHAR_MAX SCHAR_MAX
#define CHAR_MIN SCHAR_MIN
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#define LONG_MAX 9223372036854775807l
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 18446744073709551615ul

#define M_E_F 2.7182818285f
#define M_LOG2E_F 1.4426950409f
#define M_LOG10E_F 0.4342944819f
#define M_LN2_F 0.6931471806f
#define M_LN10_F 2.3025850930f
#define M_PI_F 3.1415926536f
#define M_PI_2_F 1.5707963268f
#define M_PI_4_F 0.7853981634f
#define M_1_PI_F 0.3183098862f
#define M_2_PI_F 0.6366197724f
#define M_2_SQRTPI_F 1.1283791671f
#define M_SQRT2_F 1.4142135624f
#define M_SQRT1_2_F 0.7071067812f

#define KERNLET_HALF(value) ((_Float16)value)
#define M_E_H KERNLET_HALF(M_E_F)
#define M_LOG2E_H KERNLET_HALF(M_LOG2E_F)
#define M_LOG10E_H KERNLET_HALF(M_LOG10E_F)
#define M_LN2_H KERNLET_HALF(M_LN2_F)
#define M_LN10_H KERNLET_HALF(M_LN10_F)
#define M_PI_H KERNLET_HALF(M_PI_F)
#define M_PI_2_H KERNLET_HALF(M_PI_2_F)
#define M_PI_4_H KERNLET_HALF(M_PI_4_F)
#define M_1_PI_H KERNLET_HALF(M_1_PI_F)
#define M_2_PI_H KERNLET_HALF(M_2_PI_F)
#define M_2_SQRTPI_H KERNLET_HALF(M_2_SQRTPI_F)
#define M_SQRT2_H KERNLET_HALF(M_SQRT2_F)
#define M_SQRT1_2_H KERNLET_HALF(M_SQRT1_2_F)
