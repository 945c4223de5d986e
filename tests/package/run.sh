#!/usr/bin/env bash
# Builds the packages of BUILD-DIRECTORY, and compiles and runs programs against them outside the checkout. It also
# tests FetchContent, which uses the last commit and not the working tree.
set -euo pipefail

build_directory=$(realpath "${1:?usage: run.sh BUILD-DIRECTORY}")
script_directory=$(dirname "$(realpath "$0")")
checkout=$(git -C "$script_directory" rev-parse --show-toplevel)
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
cd "$temporary_directory"

fail() {
  echo "package test failed: $*" >&2
  exit 1
}

# Checks that a dependency of the .deb provides each shared library that the command needs.
check_dependencies() {
  local declared provided library
  declared=$(dpkg-deb --field "$build_directory"/packages/lastcall_*.deb Depends | sed -E 's/ \([^)]*\)//g; s/,//g')
  # shellcheck disable=SC2086 # Each package name must be a separate argument.
  provided=$(dpkg-query --listfiles $declared)
  while read -r library; do
    [[ $provided$'\n' == */"$library"$'\n'* ]] || fail "no package in Depends ($declared) provides $library"
  done < <(objdump --private-headers "$prefix/bin/lastcall" | awk '$1 == "NEEDED" { print $2 }')
}

# build_with_cmake OUTPUT-DIRECTORY TARGET CMAKE-OPTION...
build_with_cmake() {
  cmake -S source -B "$1" -G Ninja --log-level=WARNING -DCMAKE_CXX_SCAN_FOR_MODULES=OFF "${@:3}"
  cmake --build "$1" --parallel "$(nproc)" --target "$2"
}

# build_with_pkg_config PROGRAM MODULE
# It links every member of the archives, so the link fails if MODULE omits a library.
build_with_pkg_config() {
  local flags
  read -ra flags < <(PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name "$2.pc")") pkg-config --cflags --libs "$2")
  "${CXX:-g++}" -std=c++23 -Wall -Wextra -Werror "source/$1.cpp" -o "pkg-config/$1" \
    -Wl,--whole-archive "${flags[@]}" -Wl,--no-whole-archive
}

cmake --build "$build_directory" --target package
mkdir tarball source pkg-config
tar --extract --file "$build_directory"/packages/*.tar.gz --directory tarball --strip-components 1
prefix=$temporary_directory/tarball
if command -v dpkg-deb >/dev/null; then
  for package in lastcall liblastcall-dev; do dpkg-deb --extract "$build_directory/packages/$package"_*.deb deb; done
  prefix=$temporary_directory/deb/usr
  # If the two trees are identical, the remaining tests also cover the tarball.
  diff --recursive --brief tarball "$prefix" || fail "the tarball and the .deb files differ"
  check_dependencies
fi

cp "$script_directory"/{CMakeLists.txt,consumer.cpp} source
awk '/^```/ && inside { exit } inside; /^```cpp$/ { inside = 1 }' "$checkout/README.md" >source/hello.cpp

build_with_cmake find_package hello -DCMAKE_PREFIX_PATH="$prefix"
build_with_pkg_config hello lastcall
build_with_pkg_config consumer lastcall-os
# Only lastcall::core is compiled here, because compiling the rest of the library again would take a minute.
build_with_cmake FetchContent consumer -DLASTCALL_GIT_URL="file://$checkout" \
  -DLASTCALL_GIT_TAG="$(git -C "$checkout" rev-parse HEAD)"

LASTCALL_COMMAND=$prefix/bin/lastcall node --test --test-timeout=30000 "$script_directory/programs.test.ts"
