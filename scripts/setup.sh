# shellcheck shell=bash
# Sourced by the scripts beside it: installs what is missing, on Debian or Ubuntu.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# A package that this release of the system lacks is named and passed over.
system_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "No apt-get here; make sure that you have the equivalents of: $*" >&2
    return
  fi
  local name missing=() available=()
  for name in "$@"; do
    dpkg-query -W -f '${Status}' "$name" 2>/dev/null | grep -q 'ok installed' || missing+=("$name")
  done
  [ ${#missing[@]} = 0 ] && return
  as_root apt-get update -qq
  for name in "${missing[@]}"; do
    if apt-get install -s "$name" >/dev/null 2>&1; then
      available+=("$name")
    else
      echo "This system has no package $name" >&2
    fi
  done
  [ ${#available[@]} = 0 ] && return
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${available[@]}"
}

# Into the active virtual environment, or else into .venv.
python_packages() {
  if [ -z "${VIRTUAL_ENV:-}" ]; then
    python3 -c 'import ensurepip' 2>/dev/null || system_packages python3 python3-venv
    [ -x .venv/bin/pip ] || python3 -m venv .venv
    export VIRTUAL_ENV="$PWD/.venv" PATH="$PWD/.venv/bin:$PATH"
  fi
  python -m pip install --quiet --disable-pip-version-check "$@"
}
