#include "backends/cpu/loaded_code.hpp"

#include "core/round_up.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <cstring>
#include <vector>

namespace kernlet::backend::cpu {
namespace {

/// The parts of ELF's structs that are used.
namespace elf {

struct Header {
    char magic[4];
    std::uint8_t unused[36];
    std::uint64_t sections;
    std::uint8_t unused_sizes[12];
    std::uint16_t section_count, names;
};

struct Section {
    static constexpr std::uint32_t symbols = 2, relocations = 4, zeros = 8;
    static constexpr std::uint64_t in_memory = 2;

    std::uint32_t name, type;
    std::uint64_t flags, address, offset, size;
    std::uint32_t link, target;
    std::uint64_t alignment, entry_size;
};

struct Symbol {
    std::uint32_t name;
    std::uint8_t kind, visibility;
    /// 0 if it is defined elsewhere.
    std::uint16_t section;
    std::uint64_t value, size;
};

struct Relocation {
    std::uint64_t offset;
    std::uint32_t type, symbol;
    std::int64_t addend;
};

} // namespace elf

[[noreturn]] void refuse(std::string_view reason) {
    throw DeviceError(fmt::format("cpu: cannot load a compiled kernel: {}.", reason));
}

class ObjectFile {
  public:
    explicit ObjectFile(std::string_view bytes) : bytes_(bytes) {
        if (!bytes.starts_with("\177ELF")) {
            refuse("clang has not written ELF");
        }
        header_ = read<elf::Header>(0, sizeof header_)[0];
        sections =
            read<elf::Section>(header_.sections, header_.section_count * sizeof(elf::Section));
        for (const elf::Section& section : sections) {
            if (section.type == elf::Section::symbols) {
                symbols = entries<elf::Symbol>(section);
                names_ = contents(sections.at(section.link));
            }
        }
    }

    std::string_view contents(const elf::Section& section) const {
        return section.type == elf::Section::zeros ? "" : part(section.offset, section.size);
    }

    template <class Entry> std::vector<Entry> entries(const elf::Section& section) const {
        return read<Entry>(section.offset, section.size);
    }

    std::string_view name_of(const elf::Symbol& symbol) const {
        const std::string_view rest = names_.substr(symbol.name);
        return rest.substr(0, rest.find('\0'));
    }

    /// The file, with the addresses that `sections` holds now.
    std::string placed() const {
        std::string copy(bytes_);
        std::memcpy(&copy[header_.sections], sections.data(), sections.size() * sizeof sections[0]);
        return copy;
    }

    std::vector<elf::Section> sections;
    std::vector<elf::Symbol> symbols;

  private:
    std::string_view part(std::uint64_t offset, std::uint64_t size) const {
        if (offset > bytes_.size() || size > bytes_.size() - offset) {
            refuse("clang's file is cut short");
        }
        return bytes_.substr(offset, size);
    }

    template <class Entry> std::vector<Entry> read(std::uint64_t offset, std::uint64_t size) const {
        const std::string_view bytes = part(offset, size);
        std::vector<Entry> all(size / sizeof(Entry));
        bytes.copy(reinterpret_cast<char*>(all.data()), all.size() * sizeof(Entry));
        return all;
    }

    std::string_view bytes_, names_;
    elf::Header header_{};
};

bool is_import(const elf::Symbol& symbol) { return symbol.section == 0 && symbol.name != 0; }
bool is_in_memory(const elf::Section& section) { return section.flags & elf::Section::in_memory; }

/// Copies the sections into new pages, after room for a jump to each import, and notes where.
platform::Pages place(ObjectFile& file) {
    std::uint64_t size = std::ranges::count_if(file.symbols, is_import) * jump_size;
    for (elf::Section& section : file.sections) {
        if (is_in_memory(section)) {
            section.address = round_up(size, std::max<std::uint64_t>(section.alignment, 1));
            size = section.address + section.size;
        }
    }
    if (size > max_linked_size) {
        refuse(fmt::format("it is larger than the limit of {} MiB", max_linked_size >> 20));
    }
    platform::Pages pages = platform::map_pages(size, platform::PageUse::code);
    if (!pages) {
        platform::blame_mapping_count();
        throw OutOfMemoryError("cpu: the system has no memory for a kernel's code.");
    }
    for (elf::Section& section : file.sections) {
        if (is_in_memory(section)) {
            section.address += reinterpret_cast<std::uintptr_t>(pages.get());
            file.contents(section).copy(reinterpret_cast<char*>(section.address), section.size);
        }
    }
    return pages;
}

/// Each symbol's address. That of an import is a jump, since the function may be out of reach.
std::vector<std::uint64_t> resolve(const ObjectFile& file, std::byte* jumps) {
    std::vector<std::uint64_t> addresses;
    addresses.reserve(file.symbols.size());
    for (const elf::Symbol& symbol : file.symbols) {
        if (is_import(symbol)) {
            const void* const function = library_function(file.name_of(symbol));
            if (!function) {
                refuse(fmt::format("clang has made it call {}, which kernlet lacks",
                                   file.name_of(symbol)));
            }
            write_jump(jumps, function);
            addresses.push_back(reinterpret_cast<std::uintptr_t>(jumps));
            jumps += jump_size;
        } else {
            const bool has_section = symbol.section < file.sections.size();
            addresses.push_back((has_section ? file.sections[symbol.section].address : 0) +
                                symbol.value);
        }
    }
    return addresses;
}

void relocate_all(const ObjectFile& file, const std::vector<std::uint64_t>& addresses) {
    for (const elf::Section& list : file.sections) {
        if (list.type != elf::Section::relocations ||
            !is_in_memory(file.sections.at(list.target))) {
            continue;
        }
        auto* const start = reinterpret_cast<std::byte*>(file.sections[list.target].address);
        for (const elf::Relocation& each : file.entries<elf::Relocation>(list)) {
            if (!relocate(each.type, start + each.offset,
                          addresses.at(each.symbol) + each.addend)) {
                refuse(fmt::format("clang has used relocation {}, which kernlet lacks", each.type));
            }
        }
    }
}

} // namespace

LoadedCode::LoadedCode(std::string_view object, std::string_view function, bool for_debugger) {
    ObjectFile file(object);
    pages_ = place(file);
    const std::vector<std::uint64_t> addresses = resolve(file, pages_.get());
    relocate_all(file, addresses);
    const auto found = std::ranges::find_if(
        file.symbols, [&](const elf::Symbol& symbol) { return file.name_of(symbol) == function; });
    if (found == file.symbols.end()) {
        refuse(fmt::format("it has no function {}", function));
    }
    function_ = reinterpret_cast<std::byte*>(addresses[found - file.symbols.begin()]);
    if (!platform::make_executable(pages_)) {
        platform::blame_mapping_count();
        refuse("the system does not let this process run code that it has made");
    }
    if (for_debugger) {
        entry_.emplace(file.placed());
    }
}

} // namespace kernlet::backend::cpu
