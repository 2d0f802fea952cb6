#include "platform/host.hpp"

#include <algorithm>
#include <thread>

#include <sys/sysctl.h>

namespace kernlet::platform {
namespace {

std::string system_text(const char* name) {
    char text[256] = "";
    std::size_t size = sizeof text - 1;
    sysctlbyname(name, text, &size, nullptr, 0);
    return text;
}

std::uint64_t system_number(const char* name) {
    // A narrower number fills the low bytes.
    std::uint64_t number = 0;
    std::size_t size = sizeof number;
    sysctlbyname(name, &number, &size, nullptr, 0);
    return number;
}

} // namespace

unsigned allowed_cores() { return std::max(1u, std::thread::hardware_concurrency()); }

std::uint64_t physical_memory() { return system_number("hw.memsize"); }

Host Host::inspect() {
    const std::string name = system_text("machdep.cpu.brand_string");
    return {name.empty() ? "CPU" : name, name + std::to_string(system_number("hw.cpufamily")),
            allowed_cores(), physical_memory()};
}

} // namespace kernlet::platform
