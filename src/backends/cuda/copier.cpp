#include "backends/cuda/copier.hpp"

#include <kernlet/error.hpp>

#include <new>

namespace kernlet::backend::cuda {
namespace {

constexpr std::uint64_t max_size = 64 << 10;
constexpr unsigned group_size = 256;
/// The driver has to compile the kernel, which a short program should not wait for.
constexpr unsigned copies_before_loading = 16;

struct Parameters {
    DevicePointer to, from;
    std::uint64_t size;
};

// PTX, so that a process whose kernels are all in the cache need not load NVRTC. A thread copies
// four bytes.
constexpr const char* source = R"(
.version 7.8
.target sm_70
.address_size 64
.visible .entry kernlet_main(.param .align 8 .b8 parameters[24]) {
    .reg .b32 index, group, word;
    .reg .b64 offset, target, origin, size;
    .reg .pred past;
    ld.param.u64 target, [parameters];
    ld.param.u64 origin, [parameters + 8];
    ld.param.u64 size, [parameters + 16];
    mov.u32 index, %tid.x;
    mov.u32 group, %ctaid.x;
    mad.lo.u32 index, group, 256, index;
    mul.wide.u32 offset, index, 4;
    setp.ge.u64 past, offset, size;
    @past ret;
    add.u64 origin, origin, offset;
    add.u64 target, target, offset;
    ld.global.u32 word, [origin];
    st.global.u32 [target], word;
    ret;
})";

} // namespace

bool Copier::prepare(const Copy& copy, KernelCall& call) {
    const Parameters parameters{address_of(copy.to), address_of(copy.from), copy.to.size};
    if (parameters.size > max_size ||
        (parameters.to | parameters.from | parameters.size) % 4 != 0 ||
        (declined_ < copies_before_loading && ++declined_)) {
        return false;
    }
    std::call_once(loaded_, [&] {
        try {
            function_.emplace(context_, source);
        } catch (const Error&) { // NOLINT(bugprone-empty-catch)
            // Some containers lack the driver's PTX compiler. Its own copies still work.
        }
    });
    if (!function_) {
        return false;
    }
    new (call.block) Parameters(parameters);
    call.node = {.function = function_->handle,
                 .grid = {unsigned(parameters.size / 4 + group_size - 1) / group_size, 1, 1},
                 .block = {group_size, 1, 1},
                 .parameters = &call.parameter};
    return true;
}

} // namespace kernlet::backend::cuda
