#pragma once

#include <kernlet/error.hpp>

#include <cstdint>
#include <cstring>
#include <string_view>

#include <elf.h>

namespace kernlet::backend {

/// The record at `offset` in a compiled kernel. Shared objects and cubins are both ELF files.
template <class Record> Record read_elf(std::string_view file, std::uint64_t offset) {
    if (offset > file.size() || file.size() - offset < sizeof(Record)) {
        throw DeviceError("A compiled kernel is cut short. Check that the disk is not full.");
    }
    Record record;
    std::memcpy(&record, file.data() + offset, sizeof record);
    return record;
}

} // namespace kernlet::backend
