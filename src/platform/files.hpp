#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace kernlet::platform {

/// Empty if the file cannot be read.
std::string read_file(const std::filesystem::path& path);

/// Renames a finished file into place, so that no reader sees a part. A failure leaves nothing.
void write_whole_file(const std::filesystem::path& path, std::string_view content);

/// Makes the folder if it is missing. Says whether this user, and no other, may write there.
bool make_private_folder(const std::filesystem::path& path);

/// Where this system would have kernlet keep a user's cache. Empty if the user has no such place.
std::filesystem::path usual_cache_folder();

/// A private folder that goes with this object. Throws DeviceError if there is no place for it.
class TemporaryFolder {
  public:
    TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    std::filesystem::path path;
};

} // namespace kernlet::platform
