set(KERNLET_PLATFORM_FOLDERS posix macos)
set(KERNLET_SYSTEM_LIBRARIES)
set(KERNLET_OWN_FOLDER "@loader_path")

function(kernlet_finish_library target)
  target_link_options(${target} PRIVATE LINKER:-dead_strip)
endfunction()

# The library has that name itself.
function(kernlet_install_link_name)
endfunction()
