#pragma once

#include <cstdint>
#include <string>

namespace kernlet::backend::cpu {

/// While it lives, gdb knows of an object file, even if it attaches later. The file's sections
/// must hold the addresses at which they were loaded.
class DebuggerEntry {
  public:
    /// As gdb's manual lays it out, under "JIT Compilation Interface".
    struct Link {
        Link* next;
        Link* previous;
        const char* file;
        std::uint64_t size;
    };

    explicit DebuggerEntry(std::string file);
    ~DebuggerEntry();
    DebuggerEntry(const DebuggerEntry&) = delete;
    DebuggerEntry& operator=(const DebuggerEntry&) = delete;

  private:
    const std::string file_;
    Link link_;
};

} // namespace kernlet::backend::cpu
