# Starts Wine until the shell that sources this ends. The first time, it sets up Wine and the Python
# that `make wheel-windows` fetched. It needs a display, and defines `windows`, `windows_python`,
# `folder`, `version`, `home` and `packages`.

folder=$PWD/build/windows
version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')
# Users' folders have spaces, and letters that no one code page holds.
home="$folder/Zoë Иванова 山田"
export WINEPREFIX=$folder/wine WINEDEBUG=-all LC_ALL=C.UTF-8
# Wine 8's own C library lacks functions that NumPy calls. The rest would open windows.
export WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml,winedbg.exe,winemenubuilder.exe='
# The code that Mesa makes looks for these among the program's own libraries.
export LD_PRELOAD='libm.so.6 libgcc_s.so.1'

mkdir -p "$WINEPREFIX" "$home/temp"
# Wine's services would keep open the pipes of the program that starts them.
wineserver -p </dev/null &>/dev/null || true
trap 'wineserver -k' EXIT
wineboot </dev/null &>/dev/null

# Python under Wine fails on streams that are files.
windows() { "$@" < <(:) 2>&1 | cat; }
windows_python=(wine "$home/python$version/python.exe")

if [[ ! -e $home/python$version/ready ]]; then
  windows winecfg -v win10
  for name in TEMP TMP; do
    windows wine reg add 'HKCU\Environment' /f /v $name /d "Z:${home//\//\\}\\temp" >/dev/null
  done
  # Rust's library takes random numbers from a DLL that Wine 8 lacks.
  "$folder/bin/cc" -shared tests/python/support/stand_in_bcryptprimitives.c -ladvapi32 \
    -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
  rm -rf "$home/python$version"
  cp -r "$folder/python$version" "$home"
  # Python's use of WMI hangs under Wine. The other folder differs from Lib only in case.
  rm -r "$home/python$version"/{DLLs/_wmi.pyd,lib,numpy}
  windows "${windows_python[@]}" -m ensurepip >/dev/null
  windows "${windows_python[@]}" -m pip install -q --no-warn-script-location 'pip>=25.1'
  touch "$home/python$version/ready"
fi
packages=$home/python$version/Lib/site-packages
cp tests/python/support/wine_site.py "$packages/sitecustomize.py"
