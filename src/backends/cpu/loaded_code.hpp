#pragma once

#include "backends/cpu/debugger.hpp"
#include "backends/cpu/linking.hpp"
#include "platform/pages.hpp"

#include <optional>
#include <string_view>

namespace kernlet::backend::cpu {

/// An object file from Compiler, linked in this process's memory. It is ELF on every system, so
/// the system's linker and loader, and their rules on files that may run, play no part.
class LoadedCode {
  public:
    /// With `for_debugger`, gdb finds its lines. Throws DeviceError or OutOfMemoryError.
    LoadedCode(std::string_view object, std::string_view function, bool for_debugger);

    /// Its type needs KERNLET_KERNEL_ABI.
    template <class Function> Function* function() const {
        return reinterpret_cast<Function*>(function_);
    }

  private:
    platform::Pages pages_;
    std::byte* function_ = nullptr;
    std::optional<DebuggerEntry> entry_;
};

} // namespace kernlet::backend::cpu
