# Sets CARGO and RUSTC to a Rust that is new enough, even if an older one is first on PATH.
execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/find-rust" OUTPUT_VARIABLE rust_folder
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(RUSTC "${rust_folder}/rustc")
# cargo would take its rustc from PATH.
file(CONFIGURE OUTPUT rust/cargo.in CONTENT [[
#!/bin/sh
PATH="@rust_folder@:$PATH" exec cargo "$@"
]] @ONLY)
configure_file("${PROJECT_BINARY_DIR}/rust/cargo.in" rust/cargo COPYONLY
               FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
set(CARGO "${PROJECT_BINARY_DIR}/rust/cargo" CACHE FILEPATH "Rust's build tool")
