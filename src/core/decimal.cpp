#include "core/decimal.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

namespace kernlet {

double read_decimal(std::string_view text) {
    const std::size_t mark = std::min(text.find_first_of("eE"), text.size());
    std::string digits(text.substr(0, mark));
    const std::string power(text.substr(std::min(mark + 1, text.size())));
    constexpr long long far = 1LL << 30;
    long long exponent = std::clamp(std::strtoll(power.c_str(), nullptr, 10), -far, far);
    // strtod would want the locale's decimal point, so the point goes into the exponent.
    if (const std::size_t point = digits.find('.'); point != digits.npos) {
        digits.erase(point, 1);
        exponent -= static_cast<long long>(digits.size() - point);
    }
    return std::strtod((digits + 'e' + std::to_string(exponent)).c_str(), nullptr);
}

} // namespace kernlet
