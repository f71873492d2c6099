# shellcheck shell=bash
# Shared by the scripts beside it, which source it. It prints only to standard error and leaves the
# working folder alone.

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
build=$root/build

# Debian 12 packages.
build_packages=(
  cmake
  g++
  libbenchmark-dev
  libboost-program-options-dev
  libfmt-dev
  libgmock-dev
  libgtest-dev
  libhwy-dev
  libjs-chart.js
  libmimalloc-dev
  libonnx-dev
  libprotobuf-dev
  libsystemc-dev
  libyaml-cpp-dev
  ninja-build
  nlohmann-json3-dev
  pkgconf
  protobuf-compiler
)
# Without user namespaces, Chromium starts for a user who is not root only with chromium-sandbox.
# shellcheck disable=SC2034  # Read by tools/test.
test_packages=(chromium chromium-sandbox gtkwave jq openmpi-bin python3-pandas python3-pytest)
# shellcheck disable=SC2034  # Read by tools/test and tools/lint.
python_packages=(python3-dev)
# shellcheck disable=SC2034  # Likewise.
python_options=(-DTPUSIM_PYTHON:BOOL=ON -DPython_EXECUTABLE:FILEPATH=/usr/bin/python3)
# shellcheck disable=SC2034  # Read by tools/lint.
lint_packages=(clang-format clang-tidy shellcheck)

has_apt() {
  command -v apt-get >/dev/null && command -v dpkg-query >/dev/null
}

# install_packages PACKAGE...: installs those that are missing.
install_packages() {
  if ! has_apt; then
    echo "There is no apt here. This needs what Debian calls: $*"
    return
  fi

  local installed package missing=() as_root=()
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    if [[ $'\n'$installed$'\n' != *$'\n'"installed $package"$'\n'* ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} == 0)); then
    return
  fi

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing and there is no sudo. As root, run:"
      echo "  apt-get update && apt-get install --no-install-recommends ${missing[*]}"
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  # One unreachable source fails the update, though the others may have all that is needed.
  "${apt[@]}" update </dev/null || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null
} >&2

# use_ccache FOLDER: builds that are configured from now on share objects, wherever FOLDER lies.
use_ccache() {
  install_packages ccache
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$1
}

# configure [-DNAME:TYPE=VALUE...]: the folder keeps these settings for later scripts.
configure() {
  # Without apt, a folder that is configured shows that the packages are there.
  if has_apt || [[ ! -f $build/build.ninja ]]; then
    install_packages "${build_packages[@]}"
  fi
  local option is_set=true
  for option in "$@"; do
    grep -qsxF -- "${option#-D}" "$build/CMakeCache.txt" || is_set=false
  done
  if [[ ! -f $build/build.ninja ]] || ! $is_set; then
    local generator=(-G Ninja)
    if ! grep -qsx 'CMAKE_GENERATOR:INTERNAL=Ninja' "$build/CMakeCache.txt"; then
      generator+=(--fresh)
    fi
    cmake -S "$root" -B "$build" "${generator[@]}" "$@" --log-level=WARNING
  fi
} >&2

# build_target TARGET [OPTION...]: installs, configures and builds as needed, or is silent.
build_target() {
  mkdir -p "$build"
  (
    # Scripts started side by side take turns, since two builds in one folder corrupt it.
    if command -v flock >/dev/null; then
      flock 9
    fi
    configure "${@:2}" 9>&-
    ninja -C "$build" -j "$(nproc)" "$1" 9>&- |
      sed -u -E '/^ninja: (Entering directory|no work to do)|Re-checking globbed directories/d'
  ) 9>"$build/.lock"
} >&2
