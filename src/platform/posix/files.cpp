#include "platform/system.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace kernlet::platform::system {

bool create_file(const std::filesystem::path& path, std::string_view content) {
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) {
        return false;
    }
    const bool written = write(file, content.data(), content.size()) == std::ssize(content);
    return close(file) == 0 && written;
}

bool create_folder(const std::filesystem::path& path) { return mkdir(path.c_str(), S_IRWXU) == 0; }

bool is_private_folder(const std::filesystem::path& path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool is_error_stream_a_terminal() { return isatty(STDERR_FILENO) == 1; }

} // namespace kernlet::platform::system
