#pragma once

#include <kernlet/export.hpp>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace kernlet {

namespace runtime {
class ProfileState;
}

/// The time that each launch and copy took, by the device's clock.
class KERNLET_API Profile {
  public:
    struct Entry {
        std::string name;
        /// Seconds from the start of the first entry.
        double start = 0;
        double seconds = 0;
    };

    explicit Profile(std::shared_ptr<runtime::ProfileState> state) : state_(std::move(state)) {}

    /// In queue order. Waits for the work that was timed.
    const std::vector<Entry>& entries() const;
    /// A table with one row a name, slowest first.
    std::string str() const;
    /// Writes a trace that Perfetto opens.
    void save(const std::filesystem::path& path) const;

    /// Starts timing every thread's work on the device, once. Device::profile(callable) calls both.
    void begin() const;
    void end() const;

  private:
    std::shared_ptr<runtime::ProfileState> state_;
};

/// While one lives, all that this thread queues or records has one name in profiles. Of several,
/// the oldest counts. `name` is called only if the name is needed.
class KERNLET_API ProfileName {
  public:
    explicit ProfileName(std::function<std::string()> name);
    ProfileName(const ProfileName&) = delete;
    ProfileName& operator=(const ProfileName&) = delete;
    ~ProfileName();

  private:
    std::function<std::string()> name_;
};

} // namespace kernlet
