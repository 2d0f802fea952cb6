#include "runtime/kernel/cache_folder.hpp"

#include "platform/files.hpp"
#include "platform/paths.hpp"
#include "platform/process.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <vector>

namespace kernlet::runtime {
namespace {

namespace fs = std::filesystem;
using platform::variable;

constexpr std::size_t digest_size = 32;
// In the name of every file that this class writes. It never removes any other.
constexpr std::string_view marker = ".kernlet-cache";

} // namespace

std::string digest(std::string_view bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

// The files hold native code, so nobody else may be able to put one there.
CacheFolder::CacheFolder(fs::path path, std::uint64_t max_bytes)
    : path_(std::move(path)), max_bytes_(max_bytes),
      usable_(max_bytes > 0 && platform::make_private_folder(path_)) {}

CacheFolder CacheFolder::from_environment() {
    const fs::path chosen = platform::to_path(variable("KERNLET_CACHE_DIR"));
    const std::string limit = variable("KERNLET_CACHE_BYTES");
    return {chosen.empty() ? platform::usual_cache_folder() : chosen,
            limit.empty() ? 256 << 20 : std::strtoull(limit.c_str(), nullptr, 10)};
}

fs::path CacheFolder::file_of(const std::string& key) const {
    return path_ / fmt::format("{}{}", key, marker);
}

std::string CacheFolder::seal(const std::string& key, std::string_view content) {
    return fmt::format("{}{}", digest(key + digest(content)), content);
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
    return unseal(key, platform::read_file(file));
}

void CacheFolder::store(const std::string& key, std::string_view content) const {
    if (!usable_ || content.empty()) {
        return;
    }
    const std::string sealed = seal(key, content);
    platform::write_whole_file(file_of(key), sealed);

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
        if (!gone && platform::to_text(file.path.filename()).find(marker) == digest_size) {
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
