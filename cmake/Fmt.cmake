# Gives the target kernlet_fmt. Debian has {fmt} only as a shared library, which users would then
# need, and as headers alone it adds seconds to each unit. So its functions are compiled here, once,
# in the version whose list of them is known.
include("${CMAKE_CURRENT_LIST_DIR}/Headers.cmake")
kernlet_headers(fmt fmt/format.h)
file(STRINGS "${fmt_headers}/fmt/core.h" is_version_9 REGEX "define FMT_VERSION 9")
if(NOT is_version_9)
  target_compile_definitions(kernlet_fmt INTERFACE FMT_HEADER_ONLY)
  return()
endif()
file(CONFIGURE OUTPUT generated/fmt.cpp CONTENT [[
#include <fmt/format-inl.h>

namespace fmt::detail {
template dragonbox::decimal_fp<float> dragonbox::to_decimal(float) noexcept;
template dragonbox::decimal_fp<double> dragonbox::to_decimal(double) noexcept;
template thousands_sep_result<char> thousands_sep_impl(locale_ref);
template char decimal_point_impl(locale_ref);
} // namespace fmt::detail
]])
add_library(kernlet_fmt_code STATIC "${PROJECT_BINARY_DIR}/generated/fmt.cpp")
target_include_directories(kernlet_fmt_code SYSTEM PRIVATE "${fmt_headers}")
target_link_libraries(kernlet_fmt INTERFACE kernlet_fmt_code)
