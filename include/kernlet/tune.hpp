#pragma once

#include <kernlet/device.hpp>
#include <kernlet/export.hpp>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace kernlet {

using Setting = std::variant<bool, std::int64_t, double, std::string>;
/// One setting for each name of a Space.
using Config = std::map<std::string, Setting>;
/// The settings to try for each name: `{{"TILE", {8, 16, 32}}, {"UNROLL", {false, true}}}`.
using Space = std::vector<std::pair<std::string, std::vector<Setting>>>;

struct KERNLET_API Tuning {
    struct Row {
        Config config;
        /// As Device::time gives them. Empty for one that was passed over.
        std::optional<double> seconds{};
        /// Why it was passed over.
        std::string error{};
    };

    Config best;
    /// In the order tried, in which the last name changes fastest.
    std::vector<Row> rows;

    /// A table, fastest first.
    std::string str() const;
};

struct TuneOptions {
    /// Called after one run of each combination's work. False passes the combination over.
    std::function<bool()> check{};
    /// Left out, it is the device on which the work is queued.
    std::optional<Device> device{};
};

/// Times the work that `prepare` returns for each combination of `space`. One that throws an Error
/// is passed over; if all are, that is an ArgumentError. It shows progress on a terminal.
KERNLET_API Tuning tune(const std::function<std::function<void()>(const Config&)>& prepare,
                        const Space& space, const TuneOptions& options = {});

} // namespace kernlet
