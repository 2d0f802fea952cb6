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

    static Host inspect();
};

/// The cores that this process may be scheduled on, whatever its quota.
unsigned allowed_cores();
std::uint64_t physical_memory();
/// Of the processor's widest vectors of integers and floats alike.
unsigned vector_bytes();
/// Whether it has instructions between halves and floats.
bool converts_halves();

} // namespace kernlet::platform
