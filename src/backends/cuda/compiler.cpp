#include "backends/cuda/compiler.hpp"

#include "backends/common/native.hpp"
#include "backends/cuda/nvrtc_search.hpp"
#include "platform/shared_library.hpp"

namespace kernlet::backend::cuda {
namespace {

namespace fs = std::filesystem;

using ProgramHandle = struct NvrtcProgram*;
constexpr int compilation_error = 6;
/// -minimal leaves out declarations that kernels here never use, which compiles faster.
constexpr const char* fixed_options[] = {"-std=c++17", "-default-device", "-minimal", "-w"};

} // namespace

struct Compiler::Library {
    Library(const fs::path& path, int capability);

    /// The log or the cubin.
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
                concat("cuda: NVRTC failed with ", error_string(result), ". ", details));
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
    std::vector<std::string> options{std::begin(fixed_options), std::end(fixed_options)};
};

Compiler::Library::Library(const fs::path& path, int capability) {
    void* const library = platform::open_library(path);
    if (!library) {
        throw DeviceError(
            concat("cuda cannot load NVRTC: ", platform::library_error(), ". Install it again."));
    }
    int (*version)(int*, int*) = nullptr, (*target_count)(int*) = nullptr,
                         (*targets)(int*) = nullptr;
    platform::load_symbol(library, "nvrtcVersion", version);
    platform::load_symbol(library, "nvrtcGetNumSupportedArchs", target_count);
    platform::load_symbol(library, "nvrtcGetSupportedArchs", targets);
    platform::load_symbol(library, "nvrtcGetErrorString", error_string);
    platform::load_symbol(library, "nvrtcCreateProgram", create);
    platform::load_symbol(library, "nvrtcDestroyProgram", destroy);
    platform::load_symbol(library, "nvrtcCompileProgram", compile);
    platform::load_symbol(library, "nvrtcGetProgramLogSize", log_size);
    platform::load_symbol(library, "nvrtcGetProgramLog", log);
    platform::load_symbol(library, "nvrtcGetCUBINSize", cubin_size);
    platform::load_symbol(library, "nvrtcGetCUBIN", cubin);

    int major = 0, minor = 0, count = 0;
    check(version(&major, &minor));
    // NVRTC opens this by its bare name, and a wheel's folder is not on the loader's path.
    platform::open_library(path.parent_path() / concat("libnvrtc-builtins.so.", major, '.', minor));

    check(target_count(&count));
    std::vector<int> supported(count);
    check(targets(supported.data()));
    // A cubin also runs on later GPUs of the same generation.
    int target = 0;
    for (const int candidate : supported) {
        if (candidate / 10 == capability / 10 && candidate <= capability) {
            target = std::max(target, candidate);
        }
    }
    if (target == 0) {
        throw DeviceError(concat("cuda: NVRTC ", major, '.', minor, " (", path,
                                 ") cannot compile for this GPU, of compute capability ",
                                 capability / 10, '.', capability % 10, ". Install a newer one."));
    }
    options.push_back(concat("-arch=sm_", target));
    if (std::pair(major, minor) >= std::pair(12, 9)) {
        // kernlet has a cache of its own.
        options.emplace_back("-no-cache");
    }
}

Compiler::Compiler(int driver_version, int capability)
    : path_(find_nvrtc(driver_version, capability)), capability_(capability) {}

Compiler::~Compiler() = default;

std::string Compiler::identity() const {
    std::error_code gone;
    return concat(path_, fs::file_size(path_, gone), ' ',
                  fs::last_write_time(path_, gone).time_since_epoch().count(), " sm_", capability_,
                  ' ', join(fixed_options, " "));
}

const Compiler::Library& Compiler::library() {
    const std::lock_guard lock(mutex_);
    if (!library_) {
        library_ = std::make_unique<Library>(path_, capability_);
    }
    return *library_;
}

std::string Compiler::compile(const shader::Program& program, std::vector<std::string> options) {
    const Library& nvrtc = library();
    options.insert(options.end(), nvrtc.options.begin(), nvrtc.options.end());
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
    return nvrtc.output(handle, nvrtc.cubin_size, nvrtc.cubin);
}

} // namespace kernlet::backend::cuda
