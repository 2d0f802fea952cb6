#include "platform/files.hpp"

#include "platform/paths.hpp"
#include "platform/process.hpp"
#include "platform/system.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <fstream>
#include <random>
#include <sstream>

namespace kernlet::platform {

namespace fs = std::filesystem;

namespace {

std::string random_name() {
    std::random_device random;
    return fmt::format("{:08x}{:08x}", random(), random());
}

} // namespace

std::string read_file(const fs::path& path) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return std::move(text).str();
}

void write_whole_file(const fs::path& path, std::string_view content) {
    const fs::path temporary = fs::path(path) += "." + random_name();
    std::error_code error;
    const bool written = system::create_file(temporary, content);
    if (written) {
        fs::rename(temporary, path, error);
    }
    if (!written || error) {
        fs::remove(temporary, error);
    }
}

bool make_private_folder(const fs::path& path) {
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    system::create_folder(path);
    return system::is_private_folder(path);
}

TemporaryFolder::TemporaryFolder() {
    std::vector<fs::path> places = system::temporary_places();
    places.insert(places.begin(), to_path(variable("TMPDIR")));
    std::string tried;
    for (const fs::path& place : places) {
        if (place.empty()) {
            continue;
        }
        path = fs::absolute(place / ("kernlet-" + random_name()));
        if (system::create_folder(path)) {
            return;
        }
        tried += (tried.empty() ? "" : " or ") + to_text(place);
    }
    throw DeviceError(fmt::format("The compiler needs a folder to write in, but cannot write in "
                                  "{}. Set TMPDIR to a folder where it can.",
                                  tried));
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
}

} // namespace kernlet::platform
