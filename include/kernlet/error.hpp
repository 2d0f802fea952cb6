#pragma once

#include <kernlet/export.hpp>

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace kernlet {

/// The base of every error that kernlet raises.
class KERNLET_API Error : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

/// Bad source, an unknown entry or constant, or a feature that the device lacks.
class KERNLET_API CompileError : public Error {
  public:
    explicit CompileError(const std::string& message, unsigned line = 0)
        : Error(message), line_(line) {}

    /// The line in the user's own file, counted from 1; 0 where no line is at fault.
    unsigned line() const { return line_; }

  private:
    unsigned line_;
};

/// A call that does not fit the shader or a limit.
class KERNLET_API ArgumentError : public Error {
  public:
    using Error::Error;
};

/// A kernel that was compiled with `debug` or `checked` found a bug. The next wait raises it.
class KERNLET_API KernelError : public Error {
  public:
    using Thread = std::array<std::uint32_t, 3>;

    using Error::Error;
    /// `kind` must outlive the error, as a literal does.
    KernelError(const std::string& message, std::string_view kind, unsigned line, Thread thread)
        : Error(message), kind_(kind), line_(line), thread_(thread) {}

    /// The check that failed, as `Debug` names it.
    std::string_view kind() const { return kind_; }
    /// The line in the user's own file, counted from 1; 0 where it is not known.
    unsigned line() const { return line_; }
    /// The global id of the thread at fault.
    const Thread& thread() const { return thread_; }

  private:
    std::string_view kind_ = "bounds";
    unsigned line_ = 0;
    Thread thread_{};
};

/// An allocation failed even after the caches were emptied.
class KERNLET_API OutOfMemoryError : public Error {
  public:
    using Error::Error;
};

/// No such device, a lost device, or use after fork.
class KERNLET_API DeviceError : public Error {
  public:
    using Error::Error;
};

/// A wait ran out of time. The work goes on.
class KERNLET_API TimeoutError : public Error {
  public:
    using Error::Error;
};

} // namespace kernlet
