#pragma once

#include <memory>
#include <string_view>

namespace kernlet::runtime {

class DeviceState;

/// The device of that id, opened on first use and kept until the process ends. With no id, the
/// default device.
std::shared_ptr<DeviceState> open_device(std::string_view id);

} // namespace kernlet::runtime
