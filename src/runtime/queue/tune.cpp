#include "platform/terminal.hpp"
#include "runtime/queue/stopwatch.hpp"

#include <kernlet/error.hpp>
#include <kernlet/tune.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <iomanip>
#include <limits>
#include <sstream>

namespace kernlet {
namespace {

std::string text_of(const Setting& setting) {
    if (const auto* number = std::get_if<double>(&setting)) {
        return fmt::format("{:g}", *number);
    }
    return std::visit([](const auto& held) { return fmt::to_string(held); }, setting);
}

std::vector<Config> combinations(const Space& space) {
    std::vector<Config> configs(1);
    for (const auto& [name, settings] : space) {
        if (settings.empty() || configs[0].contains(name)) {
            throw ArgumentError(
                fmt::format("tune: '{}{}.\nGive each name one list of settings to try.", name,
                            settings.empty() ? "' has no settings" : "' is given twice"));
        }
        std::vector<Config> longer;
        for (const Config& config : configs) {
            for (const Setting& setting : settings) {
                longer.emplace_back(config).emplace(name, setting);
            }
        }
        configs = std::move(longer);
    }
    return configs;
}

double seconds_of(const Tuning::Row& row) {
    return row.seconds.value_or(std::numeric_limits<double>::infinity());
}

double measure(const std::function<void()>& work, const TuneOptions& options) {
    // The warm-up. Waiting for it raises what a checked kernel reports.
    runtime::Stopwatch(work).seconds(options.device);
    if (options.check && !options.check()) {
        throw Error("check() is false");
    }
    const double seconds = runtime::median_seconds(work, options.device);
    if (seconds == 0) {
        throw Error("The work queues nothing.");
    }
    return seconds;
}

} // namespace

Tuning tune(const std::function<std::function<void()>(const Config&)>& prepare, const Space& space,
            const TuneOptions& options) {
    const std::vector<Config> configs = combinations(space);
    platform::StatusLine status;
    Tuning tuning;
    for (const Config& config : configs) {
        status.show(fmt::format("tune: {} of {}", tuning.rows.size() + 1, configs.size()));
        Tuning::Row& row = tuning.rows.emplace_back(Tuning::Row{config});
        try {
            row.seconds = measure(prepare(config), options);
        } catch (const Error& error) {
            row.error = error.what();
        }
    }
    const Tuning::Row& best = *std::ranges::min_element(tuning.rows, {}, seconds_of);
    if (!best.seconds) {
        throw ArgumentError(fmt::format(
            "tune: every combination was passed over.\n{}\nThe first because of this: {}",
            tuning.str(), best.error));
    }
    tuning.best = best.config;
    return tuning;
}

std::string Tuning::str() const {
    std::vector<Row> sorted = rows;
    std::ranges::stable_sort(sorted, {}, seconds_of);
    std::map<std::string, std::size_t> widths;
    for (const Row& row : sorted) {
        for (const auto& [name, setting] : row.config) {
            widths[name] = std::max({widths[name], name.size(), text_of(setting).size()});
        }
    }

    std::ostringstream out;
    for (const auto& [name, width] : widths) {
        out << std::setw(static_cast<int>(width)) << name << "  ";
    }
    out << std::setw(10) << "us" << std::setw(9) << "/ best" << std::fixed;
    for (const Row& row : sorted) {
        out << '\n';
        for (const auto& [name, setting] : row.config) {
            out << std::setw(static_cast<int>(widths[name])) << text_of(setting) << "  ";
        }
        if (row.seconds) {
            out << std::setprecision(1) << std::setw(10) << *row.seconds * 1e6
                << std::setprecision(2) << std::setw(9) << *row.seconds / seconds_of(sorted[0]);
        } else {
            out << "passed over: " << row.error.substr(0, row.error.find('\n'));
        }
    }
    return out.str();
}

} // namespace kernlet
