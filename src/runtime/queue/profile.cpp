#include "platform/paths.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/device/process.hpp"
#include "runtime/queue/profile_state.hpp"

#include <nlohmann/json.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <map>
#include <sstream>

namespace kernlet {
namespace runtime {
namespace {

thread_local const std::function<std::string()>* oldest_name = nullptr;

} // namespace

std::optional<std::string> given_name() {
    return oldest_name ? std::optional((*oldest_name)()) : std::nullopt;
}

ProfileState::~ProfileState() {
    end();
    device->queue.retire(last_use, std::move(spans_));
}

void ProfileState::begin() {
    device->queue.check();
    const auto lock = device->queue.lock();
    if (stage_ != Stage::fresh) {
        throw ArgumentError("A profile is taken once. Call profile() again for a new one.");
    }
    if (device->profile) {
        throw ArgumentError(
            fmt::format("{} is being profiled already. End that one first.", device->id));
    }
    device->profile = this;
    stage_ = Stage::timing;
}

void ProfileState::end() {
    if (stage_ == Stage::timing && !process::abandoned()) {
        const auto lock = device->queue.lock();
        device->profile = nullptr;
        stage_ = Stage::ended;
    }
}

std::unique_ptr<backend::Timestamp> ProfileState::read_clock(Queue::Turn& turn) {
    last_use = turn.tick();
    return turn.add([](backend::Backend& backend) { return backend.timestamp(); });
}

void ProfileState::start(Queue::Turn& turn, std::string_view name) {
    spans_->push_back({given_name().value_or(std::string(name)), read_clock(turn), nullptr});
}

void ProfileState::finish(Queue::Turn& turn) { spans_->back().finish = read_clock(turn); }

const std::vector<Profile::Entry>& ProfileState::entries() {
    if (stage_ != Stage::ended) {
        throw ArgumentError("A profile has its entries only after it has ended.");
    }
    device->wait(last_use);
    std::call_once(resolved_, [&] {
        backend::Backend& backend = *device->backend;
        std::vector<Profile::Entry> entries;
        for (const Span& span : *spans_) {
            if (span.finish) {
                entries.push_back({span.name,
                                   backend.seconds_between(*spans_->front().start, *span.start),
                                   backend.seconds_between(*span.start, *span.finish)});
            }
        }
        entries_ = std::move(entries);
        spans_->clear();
    });
    return entries_;
}

double ProfileState::seconds() {
    device->wait(last_use);
    double total = 0;
    for (const Span& span : *spans_) {
        total += span.finish ? device->backend->seconds_between(*span.start, *span.finish) : 0;
    }
    return total;
}

} // namespace runtime

ProfileName::ProfileName(std::function<std::string()> name) : name_(std::move(name)) {
    if (!runtime::oldest_name) {
        runtime::oldest_name = &name_;
    }
}

ProfileName::~ProfileName() {
    if (runtime::oldest_name == &name_) {
        runtime::oldest_name = nullptr;
    }
}

void Profile::begin() const { state_->begin(); }
void Profile::end() const { state_->end(); }
const std::vector<Profile::Entry>& Profile::entries() const { return state_->entries(); }

std::string Profile::str() const {
    struct Row {
        std::string_view name;
        std::size_t calls = 0;
        double seconds = 0;
    };
    std::vector<Row> rows;
    std::map<std::string_view, std::size_t> row_of;
    std::size_t width = 4;
    double total = 0;
    for (const Entry& entry : entries()) {
        const auto [found, added] = row_of.try_emplace(entry.name, rows.size());
        Row& row = added ? rows.emplace_back(Row{entry.name}) : rows[found->second];
        ++row.calls;
        row.seconds += entry.seconds;
        total += entry.seconds;
        width = std::max(width, entry.name.size());
    }
    std::ranges::stable_sort(rows, std::greater(), &Row::seconds);

    std::ostringstream out;
    const auto line = [&](auto name, auto calls, auto milliseconds, auto mean, auto percent) {
        out << std::left << std::setw(static_cast<int>(width)) << name << std::right << std::fixed
            << std::setw(9) << calls << std::setprecision(3) << std::setw(12) << milliseconds
            << std::setprecision(1) << std::setw(12) << mean << std::setw(8) << percent;
    };
    line("name", "calls", "total ms", "mean us", "%");
    for (const Row& row : rows) {
        out << '\n';
        line(row.name, row.calls, row.seconds * 1e3, row.seconds * 1e6 / row.calls,
             total > 0 ? 100 * row.seconds / total : 0.0);
    }
    return out.str();
}

void Profile::save(const std::filesystem::path& path) const {
    nlohmann::json events = nlohmann::json::array();
    events.push_back({{"name", "process_name"},
                      {"ph", "M"},
                      {"pid", 1},
                      {"args", {{"name", state_->device->id}}}});
    for (const Entry& entry : entries()) {
        events.push_back({{"name", entry.name},
                          {"ph", "X"},
                          {"pid", 1},
                          {"tid", 1},
                          {"ts", entry.start * 1e6},
                          {"dur", entry.seconds * 1e6}});
    }
    const std::string text = nlohmann::json{{"traceEvents", events}}.dump(
        -1, ' ', false, nlohmann::json::error_handler_t::replace);
    std::ofstream file(path);
    if (!(file << text << std::flush)) {
        throw ArgumentError(fmt::format("Cannot write the trace to \"{}\": {}",
                                        platform::to_text(path), std::strerror(errno)));
    }
}

} // namespace kernlet
