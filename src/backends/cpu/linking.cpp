#include "backends/cpu/linking.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace kernlet::backend::cpu {
namespace {

/// `Type` picks among the overloads of `Function`.
template <class Type, Type* Function> struct Callable;
template <class Result, class... Parameters, Result (*Function)(Parameters...)>
struct Callable<Result(Parameters...), Function> {
    KERNLET_KERNEL_ABI static Result call(Parameters... arguments) {
        return Function(arguments...);
    }
};

template <class Type, Type* Function> const void* for_kernels() {
    return reinterpret_cast<const void*>(&Callable<Type, Function>::call);
}

template <class T> void put(std::byte* place, T value) { std::memcpy(place, &value, sizeof value); }

/// Puts the low `width` bits of `value` into an Arm instruction, from its bit `first` up.
void put_field(std::byte* place, unsigned first, unsigned width, std::uint64_t value) {
    std::uint32_t instruction = 0;
    std::memcpy(&instruction, place, sizeof instruction);
    const std::uint32_t mask = ((1U << width) - 1) << first;
    put(place, (instruction & ~mask) | (std::uint32_t(value << first) & mask));
}

} // namespace

const void* library_function(std::string_view name) {
    using Copy = void*(void*, const void*, std::size_t);
    using Compare = int(const void*, const void*, std::size_t);
    // The first six stand for loops, and the others for instructions that old processors lack.
    const std::pair<std::string_view, const void*> functions[] = {
        {"memcpy", for_kernels<Copy, ::memcpy>()},
        {"memmove", for_kernels<Copy, ::memmove>()},
        {"memset", for_kernels<void*(void*, int, std::size_t), ::memset>()},
        {"memcmp", for_kernels<Compare, ::memcmp>()},
        {"bcmp", for_kernels<Compare, ::memcmp>()},
        {"strlen", for_kernels<std::size_t(const char*), ::strlen>()},
        {"floorf", for_kernels<float(float), ::floorf>()},
        {"floor", for_kernels<double(double), ::floor>()},
        {"ceilf", for_kernels<float(float), ::ceilf>()},
        {"ceil", for_kernels<double(double), ::ceil>()},
        {"truncf", for_kernels<float(float), ::truncf>()},
        {"trunc", for_kernels<double(double), ::trunc>()},
        {"nearbyintf", for_kernels<float(float), ::nearbyintf>()},
        {"nearbyint", for_kernels<double(double), ::nearbyint>()},
        {"fmaf", for_kernels<float(float, float, float), ::fmaf>()},
        {"fma", for_kernels<double(double, double, double), ::fma>()}};
    const auto* const found = std::ranges::find_if(
        functions, [&](const auto& function) { return function.first == name; });
    return found == std::end(functions) ? nullptr : found->second;
}

void write_jump(std::byte* place, const void* target) {
#ifdef __x86_64__
    put(place, std::uint64_t{0xcccc'00000002'25ff}); // jmp *2(%rip)
#else
    put(place, std::uint64_t{0xd61f0200'58000050}); // ldr x16, .+8; br x16
#endif
    put(place + 8, target);
}

bool relocate(std::uint32_t type, std::byte* place, std::uint64_t target) {
    const auto here = reinterpret_cast<std::uintptr_t>(place);
    const std::uint64_t distance = target - here, pages = (target >> 12) - (here >> 12),
                        in_page = target & 0xfff;
    // The two processors' numbers do not overlap.
    switch (type) {
    case 1:   // R_X86_64_64
    case 257: // R_AARCH64_ABS64
        put(place, target);
        break;
    case 2:   // R_X86_64_PC32
    case 4:   // R_X86_64_PLT32
    case 261: // R_AARCH64_PREL32
        put(place, std::uint32_t(distance));
        break;
    case 275: // R_AARCH64_ADR_PREL_PG_HI21
        put_field(place, 29, 2, pages);
        put_field(place, 5, 19, pages >> 2);
        break;
    case 277: // R_AARCH64_ADD_ABS_LO12_NC
    case 278: // R_AARCH64_LDST8_ABS_LO12_NC, and then those of 16, 32, 64 and 128 bits
        put_field(place, 10, 12, in_page);
        break;
    case 284: put_field(place, 10, 12, in_page >> 1); break;
    case 285: put_field(place, 10, 12, in_page >> 2); break;
    case 286: put_field(place, 10, 12, in_page >> 3); break;
    case 299: put_field(place, 10, 12, in_page >> 4); break;
    case 282: // R_AARCH64_JUMP26
    case 283: // R_AARCH64_CALL26
        put_field(place, 0, 26, distance >> 2);
        break;
    default: return false;
    }
    return true;
}

} // namespace kernlet::backend::cpu
