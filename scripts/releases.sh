# shellcheck shell=bash
# `postgres_release 18` prints the directory of that release's programs: Debian's if it is installed,
# or else conda-forge's, which micromamba fetches once. A directory is printed as it is.

postgres_release() {
  # Outside the checkout, which the servers' unprivileged user may be unable to enter.
  local cache=/var/tmp/pgreshard-releases-$EUID
  if [[ $1 == *[^0-9]* ]]; then
    realpath --canonicalize-existing "$1"
  elif [[ -x /usr/lib/postgresql/$1/bin/initdb ]]; then
    echo "/usr/lib/postgresql/$1/bin"
  else
    mkdir -p "$cache"
    if [[ ! -O $cache || -L $cache ]]; then
      echo "$cache belongs to somebody else; remove it" >&2
      return 1
    fi
    [[ -x $cache/$1/bin/initdb ]] || fetch_release "$1" "$cache/$1" >&2 || return
    echo "$cache/$1/bin"
  fi
}

fetch_release() {
  if ! command -v micromamba >/dev/null; then
    echo "PostgreSQL $1 is not installed. Install it or micromamba, or give the directory of its programs."
    return 1
  fi
  (umask 022 && micromamba create --quiet --yes --prefix "$2" --channel conda-forge "postgresql=$1")
}

# The major version of the server on the PATH.
get_postgres_major() {
  postgres --version | grep -oE '[0-9]+' | head -n 1
}
