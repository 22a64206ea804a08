# shellcheck shell=bash disable=SC2034
# The Debian packages that ./dev uses, and `need PACKAGE...`, which provides the missing ones:
# installed when we are root or sudo asks for no password, otherwise unpacked under .deps/.

# GCC 16, CMake 4.4 and Node.js 26 are newer than Debian's, so they must be on the PATH already.
build_packages=(ninja-build ccache pkgconf libpq-dev libpqxx-dev libcli11-dev libfmt-dev libssl-dev
  libspdlog-dev libyaml-cpp-dev nlohmann-json3-dev libboost-dev libboost-filesystem-dev
  libcpp-httplib-dev prometheus-cpp-dev libpg-query-dev libprotobuf-c-dev)
server_packages=(postgresql pgbouncer python3-psycopg2 time)
deb_packages=(dpkg-dev file)
python_client_packages=(python3-psycopg python3-psycopg-pool python3-django python3-pip
  python3-setuptools python3-wheel python3-gunicorn)
ruby_client_packages=(ruby ruby-pg ruby-connection-pool ruby-activerecord ruby-rack ruby-railties
  ruby-actionpack ruby-activejob rake)
test_packages=(groff-base bsdutils systemd chromium-driver curl prometheus catch2 librapidcheck-dev
  spin openssl postgresql-15-partman)
# tests/migrate also uses python3-django and ruby-activerecord.
test_packages+=("${python_client_packages[@]}" "${ruby_client_packages[@]}")
lint_packages=(git clang-format-22 clang-tidy-22 rubocop shellcheck mypy flake8 python3-typeshed
  python3-psycopg2)
fuzz_packages=(clang-22 libclang-rt-22-dev llvm-22)
bench_packages=(pgcopydb "${python_client_packages[@]}" "${ruby_client_packages[@]}")

deps=$PWD/.deps

need() {
  if command -v dpkg-query >/dev/null; then
    local package missing=()
    for package in "$@"; do
      is_present "$package" || missing+=("$package")
    done
    ((${#missing[@]} == 0)) || provide "${missing[@]}" >&2
  else
    echo "This is not Debian, so install the equivalents of these yourself: $*" >&2
  fi
  [[ ! -d $deps/usr ]] || use_unpacked
  find_programs
}

is_present() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed* ]] ||
    grep -qsxF "$1" "$deps/unpacked"
}

provide() {
  if ((EUID == 0)); then
    echo "Installing $*"
    scripts/install-packages "$@"
  elif sudo --non-interactive true 2>/dev/null; then
    echo "Installing with sudo: $*"
    sudo scripts/install-packages "$@"
  else
    echo "Unpacking under .deps/: $*"
    unpack "$@"
  fi
}

unpack() {
  local archive
  local apt=(apt-get -qq -o Debug::NoLocking=1 -o "Dir::State::Lists=$deps/apt/lists"
    -o "Dir::Cache=$deps/apt" -o "Dir::Cache::Archives=$deps/apt/archives")
  mkdir -p "$deps"/apt/{lists,archives}/partial
  "${apt[@]}" update || echo "Some package lists could not be fetched; trying with the others."
  "${apt[@]}" install --download-only --no-install-recommends "$@"
  for archive in "$deps"/apt/archives/*.deb; do
    dpkg-deb --extract "$archive" "$deps"
  done
  link_installed_libraries
  # libc.so is a linker script that names its parts by absolute paths.
  find "$deps/usr/lib" -name libc.so -exec sed -i "s| /usr/lib/| $deps/usr/lib/|g" {} +
  printf '%s\n' "$@" >>"$deps/unpacked"
}

# An unpacked -dev package expects its library beside it, even when that one is installed.
link_installed_libraries() {
  local link installed
  find "$deps/usr/lib" -name 'lib*.so' -xtype l | while read -r link; do
    installed=$(realpath --canonicalize-missing "$link")
    installed=${installed#"$deps"}
    [[ -e $installed ]] || continue
    ln -sf "$installed" "$(realpath "$installed")" "$(dirname "$link")" 2>/dev/null || true
  done
}

use_unpacked() {
  local usr=$deps/usr arch
  arch=$(uname -m)-linux-gnu
  local libraries=$usr/lib/$arch:$usr/lib:$deps/lib/$arch
  local gems=("$usr"/share/rubygems-integration/* "$usr/lib/$arch"/rubygems-integration/*)
  local ruby=("$usr"/lib/ruby/{vendor_ruby,[0-9]*} "$usr/lib/$arch"/ruby/{,vendor_ruby/}[0-9]*)
  export PATH=$usr/bin:$usr/sbin:$PATH
  export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  export LDFLAGS="-L$usr/lib/$arch -Wl,--disable-new-dtags,-rpath,$libraries ${LDFLAGS:-}"
  export CXXFLAGS="-idirafter $usr/include/$arch -idirafter $usr/include ${CXXFLAGS:-}"
  export CMAKE_PREFIX_PATH=$usr
  export PYTHONPATH=$usr/lib/python3/dist-packages
  GEM_PATH=$(printf '%s:' "${gems[@]}")
  RUBYLIB=$(printf '%s:' "${ruby[@]}")
  export GEM_PATH RUBYLIB
}

# Debian keeps the server's programs and PgBouncer off an ordinary user's PATH, and its Python
# packages are for its own interpreter.
find_programs() {
  local initdb
  python=$(PATH=$deps/usr/bin:/usr/bin:$PATH command -v python3 || true)
  for initdb in {,"$deps"}/usr/lib/postgresql/*/bin/initdb; do
    [[ ! -x $initdb ]] || postgres_programs=${initdb%/*}
  done
  export PGRESHARD_TEST_PGBIN=${PGRESHARD_TEST_PGBIN:-${postgres_programs:-$(pg_config --bindir)}}
  export PATH=$PGRESHARD_TEST_PGBIN:$PATH:/usr/sbin
}
