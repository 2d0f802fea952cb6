// A stand-in for an NVRTC of version 99.MINOR that knows the GPUs in TARGETS. It prints the target
// that it is asked for, and compiles nothing.

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <string_view>

#ifndef TARGETS
#define TARGETS 90
#define MINOR 0
#endif

namespace {

constexpr int targets[] = {TARGETS};
constexpr int compilation_error = 6;

template <class T, class Value> int give(T* out, Value value) {
    *out = T(value);
    return 0;
}

} // namespace

extern "C" {

int nvrtcVersion(int* major, int* minor) { return give(major, 99) + give(minor, MINOR); }
int nvrtcGetNumSupportedArchs(int* out) { return give(out, std::size(targets)); }
int nvrtcGetSupportedArchs(int* out) {
    std::copy(std::begin(targets), std::end(targets), out);
    return 0;
}
int nvrtcCompileProgram(void*, int count, const char* const* options) {
    for (int i = 0; i < count; ++i) {
        if (std::string_view(options[i]).substr(0, 5) == "-arch") {
            std::printf("99.%d %s\n", MINOR, options[i]);
        }
    }
    return compilation_error;
}

#define ACCEPTS(name)                                                                              \
    int name() { return 0; }
ACCEPTS(nvrtcGetErrorString)
ACCEPTS(nvrtcCreateProgram)
ACCEPTS(nvrtcDestroyProgram)
ACCEPTS(nvrtcGetProgramLogSize)
ACCEPTS(nvrtcGetProgramLog)
ACCEPTS(nvrtcGetCUBINSize)
ACCEPTS(nvrtcGetCUBIN)
ACCEPTS(nvrtcGetPTXSize)
ACCEPTS(nvrtcGetPTX)

} // extern "C"
