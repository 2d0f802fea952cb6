# Gives the target kernlet_fmt. Debian has {fmt} only as a shared library, which users would then
# need, and as headers alone it adds seconds to each unit. So its functions are compiled here, once.
find_package(fmt 8 REQUIRED)
if(fmt_VERSION VERSION_LESS 9)
  add_library(kernlet_fmt INTERFACE)
  target_link_libraries(kernlet_fmt INTERFACE fmt::fmt-header-only)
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
add_library(kernlet_fmt STATIC "${PROJECT_BINARY_DIR}/generated/fmt.cpp")
target_include_directories(kernlet_fmt SYSTEM
                           PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
