#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace kernlet::runtime {

/// A hash of `bytes` as 32 hex digits.
std::string digest(std::string_view bytes);

/// A folder of files by key, which many processes may share. No method throws for a file's sake.
class CacheFolder {
  public:
    CacheFolder(std::filesystem::path path, std::uint64_t max_bytes);
    /// The one that KERNLET_CACHE_DIR and KERNLET_CACHE_BYTES describe.
    static CacheFolder from_environment();

    /// What was stored, or empty if it is missing or damaged.
    std::string load(const std::string& key) const;
    void store(const std::string& key, std::string_view content) const;

    /// A file's bytes for `content`, and back: empty unless they are whole and for this key.
    static std::string seal(const std::string& key, std::string_view content);
    static std::string unseal(const std::string& key, std::string_view file);

  private:
    std::filesystem::path file_of(const std::string& key) const;
    void evict() const;

    std::filesystem::path path_;
    std::uint64_t max_bytes_;
    bool usable_;
};

} // namespace kernlet::runtime
