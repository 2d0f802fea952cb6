#include "platform/host.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace kernlet::platform {

#ifdef __x86_64__
unsigned vector_bytes() {
    static const unsigned bytes = [] {
        unsigned a = 0, b = 0, c = 0, d = 0, saved = 0;
        // An instruction is of use only if the system saves its registers.
        if (__get_cpuid(1, &a, &b, &c, &d) && (c & bit_OSXSAVE) != 0) {
            asm("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
        }
        constexpr unsigned avx_state = 0x06, avx512_state = 0xe6;
        if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) {
            return 16;
        }
        return (b & bit_AVX512DQ) != 0 && (saved & avx512_state) == avx512_state ? 64
               : (b & bit_AVX2) != 0 && (saved & avx_state) == avx_state         ? 32
                                                                                 : 16;
    }();
    return bytes;
}
bool converts_halves() { return vector_bytes() >= 32; }
#else
unsigned vector_bytes() { return 16; }
bool converts_halves() { return true; }
#endif

} // namespace kernlet::platform
