# shellcheck shell=bash disable=SC2154
# `lint BUILD_DIRECTORY [DIRECTORY...]` runs every check, and fails if any of them did.

lint() {
  local check failed=()
  lint_build=$1
  lint_directories=("${@:2}")
  for check in format layers shell python ruby javascript tidy; do
    echo "== $check"
    "check_$check" || failed+=("$check")
  done
  ((${#failed[@]} == 0)) || echo "lint failed: ${failed[*]}" >&2
  ((${#failed[@]} == 0))
}

# The project's files under the chosen directories whose paths match a regular expression.
files() {
  git ls-files --cached --others --exclude-standard -- "${lint_directories[@]}" | { grep -E "$1" || :; }
}

check_format() {
  files '\.[ch]pp$' | xargs -r clang-format-22 --dry-run --Werror
}

# A layer includes only those that CMakeLists.txt puts below it; system tests include none.
check_layers() {
  files '\.[ch]pp$' | xargs -r awk -f scripts/layers.awk CMakeLists.txt
}

check_shell() {
  shellcheck --external-sources dev .ci/run scripts/install-packages packaging/debian/* &&
    files '\.sh$' | xargs -r shellcheck
}

check_python() {
  files '\.py$' | xargs -r "$python" -m flake8 --max-line-length=100 &&
    files '\.py$' | xargs -r "$python" -m mypy --strict --explicit-package-bases \
      --cache-dir="$lint_build/mypy"
}

# Debian has no Steep. This validates the signatures, and the gem's tests check them at run time.
check_ruby() {
  files '\.(rb|gemspec)$' | xargs -r rubocop --cache false --format emacs &&
    ruby -r rbs -r rbs/cli -e 'RBS::CLI.new(stdout: STDOUT, stderr: STDERR).run(ARGV)' -- \
      -I clients/ruby/sig validate --silent
}

check_javascript() {
  npm ci --silent && npm ci --silent --prefix clients/node &&
    npx tsc && npx tsc --project clients/node --noEmit &&
    files '\.[jt]s$' | xargs -r npx oxlint &&
    npx oxlint --type-aware clients/node/src
}

# One line for each finding, though many units include the same header.
check_tidy() {
  translation_units | xargs -r -P "$(nproc)" -n 1 clang-tidy-22 -p "$lint_build" --quiet \
    2>&1 | sed -nE '/(error|Error)[: ]/p' | sort -u
}

# A unity unit belongs to a directory if it includes a file from there.
translation_units() {
  local unit directory
  sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' "$lint_build/compile_commands.json" | while read -r unit; do
    for directory in "${lint_directories[@]:-}"; do
      if [[ $unit == "$PWD/$directory"* ]] || grep -qF "#include \"$PWD/$directory" "$unit"; then
        echo "$unit"
        break
      fi
    done
  done
}
