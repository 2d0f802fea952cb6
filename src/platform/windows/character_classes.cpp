// libc++ asks `__pctype_func` for its table of character classes once, and keeps the pointer. But
// Windows gives the current locale's table, and frees it at the next `setlocale`. Streams and
// regular expressions would then take any character for a space. So this stands in for that import.

#include <array>
#include <clocale>

#include <ctype.h>

namespace kernlet::platform {
namespace {

const unsigned short* classes_of_c_locale() {
    // EOF comes first.
    static const auto table = [] {
        std::array<unsigned short, 257> classes{};
        const _locale_t locale = _create_locale(LC_CTYPE, "C");
        for (int character = 0; character < 256; ++character) {
            classes[character + 1] = _isctype_l(character, 0xffff, locale);
        }
        _free_locale(locale);
        return classes;
    }();
    return &table[1];
}

} // namespace

constinit auto* character_classes asm("__imp___pctype_func") = &classes_of_c_locale;

} // namespace kernlet::platform
