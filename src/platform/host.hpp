#pragma once

#include <cstdint>
#include <string>

namespace kernlet::platform {

/// The processor, and as much of the machine as this process may use.
struct Host {
    std::string name;
    /// All that decides what -march=native means.
    std::string identity;
    unsigned cores = 1;
    std::uint64_t memory_size = 0;
    /// Of its widest vectors of integers and floats alike.
    unsigned vector_bytes = 16;

    static Host inspect();
};

/// The cores that this process may be scheduled on, whatever its quota.
unsigned allowed_cores();
std::uint64_t physical_memory();

} // namespace kernlet::platform
