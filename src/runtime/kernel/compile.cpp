#include "backends/common/native.hpp"
#include "compiler/translate.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

namespace kernlet {

std::string compile(const Source& source, std::string_view format, const KernelOptions& options,
                    std::string_view arch, const std::optional<Extent>& group_size) {
    using compiler::Target;
    if (format != "spv" && format != "ptx" && format != "ll") {
        throw ArgumentError(
            fmt::format("A kernel compiles to spv, ptx or ll, not to '{}'.", format));
    }
    if (!arch.empty() && format != "ptx") {
        throw ArgumentError(
            fmt::format("arch names an NVIDIA GPU, and so is for ptx, not for {}.", format));
    }
    compiler::Environment environment =
        backend::native_environment(format == "ll" ? Target::cpu : Target::cuda);
    environment.device = format == "ll" ? "cpu" : format == "ptx" ? "cuda" : "SPIR-V";
    environment.capability =
        arch.empty() ? backend::oldest_capability : backend::capability_named(arch, "arch");
    environment.is_any = format == "spv";
    return compiler::translate_to_file(source, options, environment, group_size);
}

} // namespace kernlet
