#include "platform/files.hpp"

#include "platform/process.hpp"

#include <kernlet/error.hpp>

#include <fstream>
#include <sstream>

#include <sys/stat.h>
#include <unistd.h>

namespace kernlet::platform {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return std::move(text).str();
}

void write_whole_file(const fs::path& path, std::string_view content) {
    std::string temporary = path.string() + ".XXXXXX";
    const int descriptor = mkstemp(temporary.data());
    if (descriptor < 0) {
        return;
    }
    const bool written = write(descriptor, content.data(), content.size()) == std::ssize(content);
    if (close(descriptor) != 0 || !written || rename(temporary.c_str(), path.c_str()) != 0) {
        unlink(temporary.c_str());
    }
}

bool make_private_folder(const fs::path& path) {
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    mkdir(path.c_str(), S_IRWXU);
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

TemporaryFolder::TemporaryFolder() {
    for (const std::string& parent :
         std::initializer_list<std::string>{variable("TMPDIR"), "/tmp", "/dev/shm"}) {
        std::string pattern = parent + "/kernlet-XXXXXX";
        if (!parent.empty() && mkdtemp(pattern.data())) {
            path = fs::absolute(pattern);
            return;
        }
    }
    throw DeviceError("The compiler needs a folder to write in, but /tmp and /dev/shm are not "
                      "writable. Set TMPDIR to a folder that is.");
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
}

} // namespace kernlet::platform
