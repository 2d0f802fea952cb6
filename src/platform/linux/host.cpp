#include "platform/host.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>
#include <vector>

#include <sched.h>
#include <unistd.h>

namespace kernlet::platform {
namespace {

namespace fs = std::filesystem;

/// The folders whose limits bind this process: its control groups and all above them.
std::set<fs::path> control_groups() {
    std::set<fs::path> folders;
    std::ifstream list("/proc/self/cgroup");
    for (std::string id, controllers, group; std::getline(list, id, ':') &&
                                             std::getline(list, controllers, ':') &&
                                             std::getline(list, group);) {
        fs::path folder = fs::path("/sys/fs/cgroup") / controllers;
        folders.insert(folder);
        for (const fs::path& part : fs::path(group).relative_path()) {
            folders.insert(folder /= part);
        }
    }
    return folders;
}

/// The numbers that a file starts with. "max" is none.
std::vector<double> numbers_in(const fs::path& path) {
    std::ifstream file(path);
    std::vector<double> numbers;
    for (double number = 0; file >> number;) {
        numbers.push_back(number);
    }
    return numbers;
}

void apply_limits(Host& host, const fs::path& group) {
    // Each limit has one name in version 2 of control groups and another in version 1.
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
        for (const double limit : numbers_in(group / name)) {
            host.memory_size = std::uint64_t(std::min(double(host.memory_size), limit));
        }
    }
    std::vector<double> quota;
    for (const char* name : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
        std::ranges::copy(numbers_in(group / name), std::back_inserter(quota));
    }
    if (quota.size() == 2 && quota[0] > 0) {
        host.cores = unsigned(std::min(double(host.cores), std::ceil(quota[0] / quota[1])));
    }
}

} // namespace

unsigned allowed_cores() {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0
               ? CPU_COUNT(&allowed)
               : std::max(1u, std::thread::hardware_concurrency());
}

std::uint64_t physical_memory() {
    return std::uint64_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

Host Host::inspect() {
    Host host{.name = "CPU"};
    // The first paragraph describes the first core.
    std::ifstream description("/proc/cpuinfo");
    for (std::string line; std::getline(description, line) && !line.empty();) {
        if (const auto colon = line.find(": ");
            line.starts_with("model name") && colon != std::string::npos) {
            host.name = line.substr(colon + 2);
        }
        for (const char* key : {"vendor", "cpu family", "model", "flags", "Features", "CPU "}) {
            if (line.starts_with(key)) {
                host.identity += line;
            }
        }
    }

    host.cores = allowed_cores();
    host.memory_size = physical_memory();
    for (const fs::path& group : control_groups()) {
        apply_limits(host, group);
    }
    return host;
}

} // namespace kernlet::platform
