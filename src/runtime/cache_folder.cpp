#include "runtime/cache_folder.hpp"

#include "support/text.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <sys/stat.h>
#include <unistd.h>
#include <vector>

namespace kernlet::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t digest_size = 32;
// In the name of every file that this class writes. It never removes any other.
constexpr std::string_view marker = ".kernlet-cache";

// The files hold native code, so nobody else may be able to put one there.
bool make_private(const fs::path& path) {
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    mkdir(path.c_str(), S_IRWXU);
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
}

} // namespace

std::string digest(std::string_view bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return concat(std::hex, std::setfill('0'), std::setw(16), hash.high64, std::setw(16),
                  hash.low64);
}

CacheFolder::CacheFolder(fs::path path, std::uint64_t max_bytes)
    : path_(std::move(path)), max_bytes_(max_bytes), usable_(max_bytes > 0 && make_private(path_)) {
}

CacheFolder CacheFolder::from_environment() {
    fs::path path = variable("KERNLET_CACHE_DIR");
    if (path.empty() && !variable("XDG_CACHE_HOME").empty()) {
        path = fs::path(variable("XDG_CACHE_HOME")) / "kernlet";
    } else if (path.empty() && !variable("HOME").empty()) {
        path = fs::path(variable("HOME")) / ".cache" / "kernlet";
    }
    const std::string limit = variable("KERNLET_CACHE_BYTES");
    return {path, limit.empty() ? 256 << 20 : std::strtoull(limit.c_str(), nullptr, 10)};
}

fs::path CacheFolder::file_of(const std::string& key) const { return path_ / concat(key, marker); }

std::string CacheFolder::seal(const std::string& key, std::string_view content) {
    return concat(digest(key + digest(content)), content);
}

std::string CacheFolder::unseal(const std::string& key, std::string_view file) {
    const std::string_view content = file.substr(std::min(digest_size, file.size()));
    return std::string(file.starts_with(digest(key + digest(content))) ? content : "");
}

std::string CacheFolder::load(const std::string& key) const {
    if (!usable_) {
        return {};
    }
    const fs::path file = file_of(key);
    std::error_code ignored; // Eviction goes by this time.
    fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
    return unseal(key, concat(std::ifstream(file, std::ios::binary).rdbuf()));
}

void CacheFolder::store(const std::string& key, std::string_view content) const {
    if (!usable_ || content.empty()) {
        return;
    }
    std::string temporary = concat(file_of(key).string(), ".XXXXXX");
    const int descriptor = mkstemp(temporary.data());
    if (descriptor < 0) {
        return;
    }
    const std::string sealed = seal(key, content);
    const bool written = write(descriptor, sealed.data(), sealed.size()) == std::ssize(sealed);
    if (close(descriptor) != 0 || !written ||
        rename(temporary.c_str(), file_of(key).c_str()) != 0) {
        unlink(temporary.c_str());
    }

    // Listing the folder is slow, so a process does it at its first store and then now and again.
    static std::atomic<std::uint64_t> unlisted_bytes{UINT64_MAX / 2};
    if ((unlisted_bytes += sealed.size()) > max_bytes_ / 16) {
        unlisted_bytes = 0;
        evict();
    }
}

void CacheFolder::evict() const {
    struct File {
        fs::file_time_type used;
        std::uint64_t size;
        fs::path path;
    };
    std::vector<File> files;
    std::error_code error;
    for (fs::directory_iterator entry(path_, error), end; !error && entry != end;
         entry.increment(error)) {
        std::error_code gone;
        File file{entry->last_write_time(gone), entry->file_size(gone), entry->path()};
        if (!gone && file.path.filename().string().find(marker) == digest_size) {
            files.push_back(std::move(file));
        }
    }
    std::ranges::sort(files, std::greater(), &File::used);
    std::uint64_t total = 0;
    for (const File& file : files) {
        if ((total += file.size) > max_bytes_) {
            fs::remove(file.path, error);
        }
    }
}

} // namespace kernlet::runtime
