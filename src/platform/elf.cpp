#include "platform/elf.hpp"

#include <kernlet/error.hpp>

#include <cstring>

#include <elf.h>

namespace kernlet::platform {
namespace {

template <class Record> Record read_elf(std::string_view file, std::uint64_t offset) {
    if (offset > file.size() || file.size() - offset < sizeof(Record)) {
        throw DeviceError("A compiled kernel is cut short. Check that the disk is not full.");
    }
    Record record;
    std::memcpy(&record, file.data() + offset, sizeof record);
    return record;
}

} // namespace

std::uint64_t thread_local_size(std::string_view image) {
    const auto header = read_elf<Elf64_Ehdr>(image, 0);
    for (unsigned i = 0; i < header.e_phnum; ++i) {
        const auto segment = read_elf<Elf64_Phdr>(image, header.e_phoff + i * header.e_phentsize);
        if (segment.p_type == PT_TLS) {
            return segment.p_memsz;
        }
    }
    return 0;
}

std::vector<std::uint64_t> exported_table(std::string_view image, std::string_view name) {
    const auto header = read_elf<Elf64_Ehdr>(image, 0);
    const auto section = [&](std::uint64_t index) {
        return read_elf<Elf64_Shdr>(image, header.e_shoff + index * header.e_shentsize);
    };
    const std::string terminated = std::string(name) + '\0';
    std::vector<std::uint64_t> words;
    for (unsigned index = 0; index < header.e_shnum && words.empty(); ++index) {
        const Elf64_Shdr symbols = section(index);
        for (std::uint64_t at = 0; symbols.sh_type == SHT_SYMTAB && at < symbols.sh_size;
             at += sizeof(Elf64_Sym)) {
            const auto symbol = read_elf<Elf64_Sym>(image, symbols.sh_offset + at);
            const std::uint64_t name_offset = section(symbols.sh_link).sh_offset + symbol.st_name;
            if (name_offset > image.size() || !image.substr(name_offset).starts_with(terminated)) {
                continue;
            }
            const std::uint64_t start = section(symbol.st_shndx).sh_offset + symbol.st_value;
            for (std::uint64_t word = 1; word <= read_elf<std::uint64_t>(image, start); ++word) {
                words.push_back(read_elf<std::uint64_t>(image, start + word * sizeof word));
            }
        }
    }
    return words;
}

} // namespace kernlet::platform
