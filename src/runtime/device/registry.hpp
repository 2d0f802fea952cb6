#pragma once

#include <kernlet/source.hpp>

#include <memory>
#include <optional>
#include <string_view>

namespace kernlet::runtime {

class DeviceState;

/// The device of that id, opened on first use and kept until the process ends. With no id, the
/// default device or else the best that runs `language`.
std::shared_ptr<DeviceState> open_device(std::string_view id,
                                         std::optional<Language> language = {});

} // namespace kernlet::runtime
