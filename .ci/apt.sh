# shellcheck shell=bash
# Sourced by the scripts that need packages of Debian or Ubuntu.

apt_get() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  ((EUID == 0)) || command=(sudo "${command[@]}")
  "${command[@]}" "$@"
}

# need PROGRAM PACKAGE installs the package, unless the program is on the path.
need() {
  command -v "$1" >/dev/null && return
  apt_get update
  apt_get install --no-install-recommends "$2" >/dev/null
}
