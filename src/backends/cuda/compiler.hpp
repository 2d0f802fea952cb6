#pragma once

#include "shader/program.hpp"

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace kernlet::backend::cuda {

/// NVRTC, which is loaded only when something has to be compiled.
class Compiler {
  public:
    /// As find_nvrtc.
    Compiler(int driver_version, int capability);
    ~Compiler();

    std::string identity() const;
    /// A cubin for the GPU. Throws CompileError.
    std::string compile(const shader::Program& program, std::vector<std::string> options = {});

  private:
    struct Library;
    const Library& library();

    std::filesystem::path path_;
    int capability_;
    std::mutex mutex_;
    std::unique_ptr<Library> library_;
};

/// The words of a table that a cubin exports (see KERNLET_EXPORT_TABLE), or none. Reading the file
/// spares a copy from the device, which would have to wait its turn.
std::vector<std::uint64_t> exported_table(std::string_view cubin, std::string_view name);

} // namespace kernlet::backend::cuda
