#include "backends/cuda/modules.hpp"

#include "backends/common/native.hpp"

#include <array>

namespace kernlet::backend::cuda {
namespace {

/// Where the driver's compiler writes its complaints.
struct Log {
    void check_for(const compiler::Program& program, Result result) const {
        if (result != Result::success && text[0] != '\0') {
            fail_to_compile(program, text.data());
        }
        check(result, "load a kernel");
    }

    std::array<char, 4096> text{};
    std::array<JitOption, 2> options{JitOption::error_log, JitOption::error_log_size};
    std::array<void*, 2> values{text.data(), reinterpret_cast<void*>(text.size() - 1)};
};

} // namespace

Owned<ModuleHandle> load_module(const Context& context, const compiler::Program& program,
                                const char* image) {
    const Current current(context);
    Log log;
    ModuleHandle handle = nullptr;
    log.check_for(program, context.cu.module_load(&handle, image, log.options.size(),
                                                  log.options.data(), log.values.data()));
    return {handle, {&context, context.cu.module_unload}};
}

std::string link(const Context& context, const compiler::Program& program, const std::string& ptx) {
    const Api& cu = context.cu;
    const Current current(context);
    Log log;
    LinkHandle handle = nullptr;
    log.check_for(program, cu.link_create(log.options.size(), log.options.data(), log.values.data(),
                                          &handle));
    const Owned<LinkHandle> owner(handle, {&context, cu.link_destroy});
    log.check_for(program, cu.link_add(handle, link_input_ptx, ptx.c_str(), ptx.size() + 1,
                                       "kernel", 0, nullptr, nullptr));
    char* cubin = nullptr;
    std::size_t size = 0;
    log.check_for(program, cu.link_complete(handle, &cubin, &size));
    return {cubin, size};
}

} // namespace kernlet::backend::cuda
