#include "backends/cpu/debugger.hpp"

#include <kernlet/export.hpp>

#include <mutex>
#include <utility>

namespace kernlet::backend::cpu {

struct DebuggerList {
    enum class Change : std::uint32_t { none, added, removed };

    std::uint32_t version = 1;
    Change change = Change::none;
    DebuggerEntry::Link* changed = nullptr;
    DebuggerEntry::Link* first = nullptr;
};

// gdb looks for these names. It stops in the function, and then reads the list.
extern "C" {
KERNLET_API DebuggerList __jit_debug_descriptor;
[[gnu::noinline]] KERNLET_API void __jit_debug_register_code() { asm volatile("" ::: "memory"); }
}

namespace {

/// Never destroyed: a kernel may outlive static objects.
std::mutex& debugger_mutex() {
    static std::mutex& mutex = *new std::mutex;
    return mutex;
}

void tell_debugger(DebuggerList::Change change, DebuggerEntry::Link& link) {
    __jit_debug_descriptor.change = change;
    __jit_debug_descriptor.changed = &link;
    __jit_debug_register_code();
}

} // namespace

DebuggerEntry::DebuggerEntry(std::string file)
    : file_(std::move(file)), link_{.file = file_.data(), .size = file_.size()} {
    const std::lock_guard lock(debugger_mutex());
    link_.next = std::exchange(__jit_debug_descriptor.first, &link_);
    if (link_.next) {
        link_.next->previous = &link_;
    }
    tell_debugger(DebuggerList::Change::added, link_);
}

DebuggerEntry::~DebuggerEntry() {
    const std::lock_guard lock(debugger_mutex());
    (link_.previous ? link_.previous->next : __jit_debug_descriptor.first) = link_.next;
    if (link_.next) {
        link_.next->previous = link_.previous;
    }
    tell_debugger(DebuggerList::Change::removed, link_);
}

} // namespace kernlet::backend::cpu
