#include "backends/cuda/nvrtc.hpp"

#include "backends/common/native.hpp"
#include "backends/cuda/modules.hpp"
#include "backends/cuda/nvrtc_search.hpp"
#include "platform/shared_library.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace kernlet::backend::cuda {

using ProgramHandle = struct NvrtcProgram*;

namespace {

namespace fs = std::filesystem;

constexpr int compilation_error = 6;
/// -minimal leaves out declarations that kernels here never use, which compiles faster.
constexpr const char* fixed_options[] = {
    "-std=c++17",
    "-default-device",
    "-minimal",
    "-w",
#ifdef __CHAR_UNSIGNED__
    // NVRTC takes the sign of char from the host, and Metal's is signed on Arm too.
    "-Xcudafe=--signed_chars",
#endif
};

} // namespace

struct Nvrtc::Library {
    explicit Library(const fs::path& path);

    /// The log, the cubin or the PTX.
    std::string output(ProgramHandle program, int (*size_of)(ProgramHandle, std::size_t*),
                       int (*get)(ProgramHandle, char*)) const {
        std::size_t size = 0;
        check(size_of(program, &size));
        std::string bytes(size, '\0');
        check(get(program, bytes.data()));
        return bytes;
    }
    void check(int result, std::string_view details = "") const {
        if (result != 0) {
            throw DeviceError(
                fmt::format("cuda: NVRTC failed with {}. {}", error_string(result), details));
        }
    }

    const char* (*error_string)(int);
    int (*create)(ProgramHandle*, const char*, const char*, int, const char**, const char**);
    int (*destroy)(ProgramHandle*);
    int (*compile)(ProgramHandle, int, const char* const*);
    int (*log_size)(ProgramHandle, std::size_t*);
    int (*log)(ProgramHandle, char*);
    int (*cubin_size)(ProgramHandle, std::size_t*);
    int (*cubin)(ProgramHandle, char*);
    int (*ptx_size)(ProgramHandle, std::size_t*);
    int (*ptx)(ProgramHandle, char*);
    /// As Api::version and Context::capability.
    int version = 0;
    std::vector<int> targets;
    bool makes_ptx = false;
    std::vector<std::string> options{std::begin(fixed_options), std::end(fixed_options)};
};

Nvrtc::Library::Library(const fs::path& path) {
    void* const library = platform::open_library(path);
    if (!library) {
        throw DeviceError(fmt::format("cuda cannot load NVRTC: {}. Install it again.",
                                      platform::library_error()));
    }
    int (*get_version)(int*, int*) = nullptr, (*target_count)(int*) = nullptr,
                             (*get_targets)(int*) = nullptr;
    platform::load_symbol(library, "nvrtcVersion", get_version);
    platform::load_symbol(library, "nvrtcGetNumSupportedArchs", target_count);
    platform::load_symbol(library, "nvrtcGetSupportedArchs", get_targets);
    platform::load_symbol(library, "nvrtcGetErrorString", error_string);
    platform::load_symbol(library, "nvrtcCreateProgram", create);
    platform::load_symbol(library, "nvrtcDestroyProgram", destroy);
    platform::load_symbol(library, "nvrtcCompileProgram", compile);
    platform::load_symbol(library, "nvrtcGetProgramLogSize", log_size);
    platform::load_symbol(library, "nvrtcGetProgramLog", log);
    platform::load_symbol(library, "nvrtcGetCUBINSize", cubin_size);
    platform::load_symbol(library, "nvrtcGetCUBIN", cubin);
    platform::load_symbol(library, "nvrtcGetPTXSize", ptx_size);
    platform::load_symbol(library, "nvrtcGetPTX", ptx);

    int major = 0, minor = 0, count = 0;
    check(get_version(&major, &minor));
    // NVRTC opens this by its bare name, and a wheel's folder is not on the loader's path.
    platform::open_library(path.parent_path() /
                           fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));

    check(target_count(&count));
    targets.resize(count);
    check(get_targets(targets.data()));
    version = major * 1000 + minor * 10;
    if (version >= 12090) {
        // kernlet has a cache of its own.
        options.emplace_back("-no-cache");
    }
}

Nvrtc::Nvrtc(const Context& context) : context_(context) {}

Nvrtc::~Nvrtc() = default;

std::string Nvrtc::identity() { return fmt::to_string(fmt::join(fixed_options, " ")); }

// The first that has a cubin for the GPU, or else the one with the newest PTX that the driver
// reads.
const Nvrtc::Library& Nvrtc::library() {
    const std::lock_guard lock(mutex_);
    if (library_) {
        return *library_;
    }
    const int capability = context_.capability;
    std::unique_ptr<Library> fallback;
    int newest_ptx = 0;
    std::string reasons;
    for (const fs::path& path : find_nvrtc(context_.cu.version, capability)) {
        std::unique_ptr<Library> candidate;
        try {
            candidate = std::make_unique<Library>(path);
        } catch (const DeviceError& error) {
            reasons += fmt::format("\n{}", error.what());
            continue;
        }
        if (const int target = cubin_target(candidate->targets, capability); target != 0) {
            candidate->options.push_back(fmt::format("-arch=sm_{}", target));
            return *(library_ = std::move(candidate));
        }
        if (const int target = ptx_target(candidate->targets, capability);
            target > newest_ptx && candidate->version <= context_.cu.version) {
            newest_ptx = target;
            fallback = std::move(candidate);
        }
        reasons += fmt::format("\n{} makes no code that this GPU and driver take.", path.string());
    }
    if (!fallback) {
        throw DeviceError(fmt::format("cuda: no NVRTC here compiles for compute capability {}.{}. "
                                      "Install that of CUDA {}.{}.{}",
                                      capability / 10, capability % 10, context_.cu.version / 1000,
                                      context_.cu.version % 1000 / 10, reasons));
    }
    fallback->makes_ptx = true;
    fallback->options.push_back(fmt::format("-arch=compute_{}", newest_ptx));
    return *(library_ = std::move(fallback));
}

std::string Nvrtc::compile(const compiler::Program& program, std::vector<std::string> options) {
    const Library& nvrtc = library();
    options.insert(options.end(), nvrtc.options.begin(), nvrtc.options.end());
    // Only code for just this GPU may have more than 48 KiB of threadgroup variables.
    if (context_.capability >= 90 &&
        options.back() == fmt::format("-arch=sm_{}", context_.capability)) {
        options.back() += 'a';
    }
    std::vector<const char*> pointers;
    pointers.reserve(options.size());
    for (const std::string& option : options) {
        pointers.push_back(option.c_str());
    }

    ProgramHandle handle = nullptr;
    nvrtc.check(nvrtc.create(&handle, program.code.c_str(), "kernel.cpp", 0, nullptr, nullptr));
    const std::unique_ptr<ProgramHandle, int (*)(ProgramHandle*)> owner(&handle, nvrtc.destroy);
    if (const int result = nvrtc.compile(handle, int(pointers.size()), pointers.data())) {
        std::string log = nvrtc.output(handle, nvrtc.log_size, nvrtc.log);
        std::erase(log, '\0');
        if (result == compilation_error) {
            fail_to_compile(program, log);
        }
        nvrtc.check(result, log);
    }
    return nvrtc.makes_ptx
               ? link(context_, program, nvrtc.output(handle, nvrtc.ptx_size, nvrtc.ptx))
               : nvrtc.output(handle, nvrtc.cubin_size, nvrtc.cubin);
}

} // namespace kernlet::backend::cuda
