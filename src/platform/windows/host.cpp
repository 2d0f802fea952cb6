#include "platform/host.hpp"

#include "platform/windows/api.hpp"

#include <array>
#include <bit>

#include <cpuid.h>

namespace kernlet::platform {
namespace {

using Registers = std::array<unsigned, 4>;

Registers ask_processor(unsigned leaf, unsigned part = 0) {
    Registers answer{};
    __get_cpuid_count(leaf, part, &answer[0], &answer[1], &answer[2], &answer[3]);
    return answer;
}

std::string processor_name() {
    const std::array<Registers, 4> parts{ask_processor(0x80000002), ask_processor(0x80000003),
                                         ask_processor(0x80000004)};
    const std::string name = reinterpret_cast<const char*>(parts.data());
    const std::size_t first = name.find_first_not_of(' ');
    return first == name.npos ? "CPU" : name.substr(first, name.find_last_not_of(' ') + 1 - first);
}

} // namespace

unsigned allowed_cores() {
    // The masks are of one group of up to 64 cores, and empty for a process that spans several.
    DWORD_PTR allowed = 0, all = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
    return allowed == all ? GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) : std::popcount(allowed);
}

std::uint64_t physical_memory() {
    MEMORYSTATUSEX status{sizeof status};
    GlobalMemoryStatusEx(&status);
    return status.ullTotalPhys;
}

Host Host::inspect() {
    Host host{processor_name(), std::to_string(vector_bytes()), allowed_cores(), physical_memory()};
    Registers model = ask_processor(1);
    // This one tells the cores apart.
    model[1] = 0;
    for (const Registers& answer : {ask_processor(0), model, ask_processor(7), ask_processor(7, 1),
                                    ask_processor(0x80000001)}) {
        host.identity.append(reinterpret_cast<const char*>(answer.data()), sizeof answer);
    }
    return host;
}

} // namespace kernlet::platform
