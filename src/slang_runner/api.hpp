#pragma once

#include "platform/shared_library.hpp"

#include <cstddef>
#include <cstdint>
#include <type_traits>

/// The little of Slang's interface that kernlet calls.
namespace kernlet::slang {

using Result = std::int32_t;
inline constexpr Result not_found = Result(0x82000005), no_interface = Result(0x80004002);
inline constexpr int compute_stage = 6;

// Slang's objects follow COM, so only the order of the virtual functions counts.
class Unknown {
  public:
    virtual Result query(const std::uint32_t* id, void** found) noexcept = 0;
    virtual std::uint32_t add_reference() noexcept = 0;
    virtual std::uint32_t release() noexcept = 0;

  protected:
    ~Unknown() = default;
};

class Blob : public Unknown {
  public:
    virtual const void* data() noexcept = 0;
    virtual std::size_t size() noexcept = 0;

  protected:
    ~Blob() = default;
};

class FileSystem : public Unknown {
  public:
    virtual void* cast(const std::uint32_t* id) noexcept = 0;
    virtual Result load(const char* path, Blob** contents) noexcept = 0;

  protected:
    ~FileSystem() = default;
};

// Each row: our name, the symbol, and its type.
#define KERNLET_SLANG_FUNCTIONS(X)                                                                 \
    X(create_session, spCreateSession, void*(const char*))                                         \
    X(create_request, spCreateCompileRequest, void*(void*))                                        \
    X(create_blob, slang_createBlob, Blob*(const void*, std::size_t))                              \
    X(set_options, spProcessCommandLineArguments, Result(void*, const char* const*, int))          \
    X(set_files, spSetFileSystem, void(void*, FileSystem*))                                        \
    X(add_folder, spAddSearchPath, void(void*, const char*))                                       \
    X(add_define, spAddPreprocessorDefine, void(void*, const char*, const char*))                  \
    X(add_unit, spAddTranslationUnit, int(void*, int, const char*))                                \
    X(add_text, spAddTranslationUnitSourceString, void(void*, int, const char*, const char*))      \
    X(add_entry, spAddEntryPoint, int(void*, int, const char*, int))                               \
    X(compile, spCompile, Result(void*))                                                           \
    X(log, spGetDiagnosticOutput, const char*(void*))                                              \
    X(code, spGetTargetCodeBlob, Result(void*, int, Blob**))                                       \
    X(reflection, spGetReflection, void*(void*))                                                   \
    X(entry_count, spReflection_getEntryPointCount, std::uint64_t(void*))                          \
    X(entry, spReflection_getEntryPointByIndex, void*(void*, std::uint64_t))                       \
    X(entry_name, spReflectionEntryPoint_getName, const char*(void*))                              \
    X(entry_stage, spReflectionEntryPoint_getStage, int(void*))

struct Api {
    explicit Api(void* library) {
#define KERNLET_LOAD(name, symbol, ...) platform::load_symbol(library, #symbol, name);
        KERNLET_SLANG_FUNCTIONS(KERNLET_LOAD)
#undef KERNLET_LOAD
    }

#define KERNLET_DECLARE(name, symbol, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
    KERNLET_SLANG_FUNCTIONS(KERNLET_DECLARE)
#undef KERNLET_DECLARE
};

} // namespace kernlet::slang
