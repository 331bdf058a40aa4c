# Where `with` gets a tool from. Each from_ function fails if its source is absent or the tool still does not work.
# It reads $tool, the tool's $programs, and $tools, under which bin/ gets a launcher for each program.
# shellcheck shell=bash disable=SC2154

# from_brew FORMULA installs with Homebrew, which starts no service and refuses to run as root.
from_brew() {
  command -v brew >/dev/null || return
  local brew=(brew)
  if [ "$(id -u)" = 0 ]; then
    [ -n "${SUDO_USER:-}" ] || return
    brew=(sudo -H -u "$SUDO_USER" brew)
  fi
  "${brew[@]}" install "$1" && adopt "" "$("${brew[@]}" --prefix "$1")/bin"
}

# from_deb PACKAGE unpacks a Debian or Ubuntu package, and the dependencies that the system lacks, under $tools.
# That takes no privileges, and unlike an install it leaves no system service, user or database behind.
from_deb() {
  command -v apt-get >/dev/null || return
  local state=$tools/apt root=$tools/$tool deb
  local apt=(apt-get -qq -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Debug::NoLocking=true)
  mkdir -p "$state/lists/partial" "$state/archives/partial" || return
  if [ -z "${lists_are_fresh:-}" ]; then
    "${apt[@]}" update || true # one unreachable source fails the update, though the others are usable
    lists_are_fresh=1
  fi
  rm -rf "$root" "$state"/archives/*.deb
  "${apt[@]}" install --simulate "$1" >/dev/null 2>&1 || return
  "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "$1" || return
  for deb in "$state"/archives/*.deb; do
    dpkg-deb --extract "$deb" "$root" && rm "$deb" || return
  done
  local libraries
  libraries=$(printf '%s:' "$root"/usr/lib/*-linux-* "$root"/lib/*-linux-*)
  adopt "${libraries%:}" "$root"/usr/lib/postgresql/*/bin "$root/usr/lib/chromium" "$root/usr/bin"
}

# from_apt PACKAGE... installs for the whole system, as root or through sudo.
from_apt() {
  command -v apt-get >/dev/null || return
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  if [ "$(id -u)" != 0 ]; then
    command -v sudo >/dev/null && sudo true || return
    apt=(sudo "${apt[@]}")
  fi
  "${apt[@]}" update || true
  "${apt[@]}" install --yes --no-install-recommends "$@" >/dev/null && works
}

# from_conda PACKAGE [DIRECTORY] installs from conda-forge, with whichever of its clients is there.
from_conda() {
  local client prefix=${2:-$tools/$tool}
  client=$(command -v micromamba || command -v mamba || command -v conda) || return
  rm -rf "$prefix"
  "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$1" || return
  works || adopt "" "$prefix/bin"
}

# adopt LIBRARY_PATH DIRECTORY... writes a launcher for each program, from the first directory that has it.
# If the tool does not work then, as when it is too old, they are removed again.
adopt() {
  local program dir
  mkdir -p "$tools/bin" || return
  for program in $programs; do
    for dir in "${@:2}"; do
      [ -x "$dir/$program" ] || continue
      launcher "$program" "$dir/$program" "$1"
      break
    done
  done
  works && return
  for program in $programs; do rm -f "$tools/bin/$program"; done
  return 1
}

# launcher NAME PROGRAM [LIBRARY_PATH] puts PROGRAM on PATH as NAME.
launcher() {
  printf '#!/usr/bin/env bash\n%sexec %q "$@"\n' "${3:+LD_LIBRARY_PATH=$(printf %q "$3") }" "$2" >"$tools/bin/$1"
  chmod +x "$tools/bin/$1"
}

works() { hash -r && "has_$tool"; }

give_up() {
  echo "Could not get $1. Install it yourself, or install micromamba or Homebrew, and try again."
  exit 1
}
