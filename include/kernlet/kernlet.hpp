#pragma once

#include <kernlet/device.hpp>
#include <kernlet/error.hpp>
#include <kernlet/ops.hpp>
#include <kernlet/tune.hpp>
