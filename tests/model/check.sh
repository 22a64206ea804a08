#!/usr/bin/env bash
# Checks handoff.pml exhaustively, and that it fails without any one of its rules.
set -euo pipefail
model=$(realpath "$(dirname "$0")/handoff.pml")
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"

# expect ERRORS [SPIN_OPTION...]
expect() {
  echo "== ${2:-the whole model}"
  spin "${@:2}" -a "$model"
  cc -O1 -w -DSAFETY -DNOREDUCE -o pan pan.c
  ./pan -E -w22 >report || true
  grep -E 'assertion violated|errors:|states, stored|too small' report
  grep -q "errors: $1\$" report
  [[ $1 == 1 ]] || ! grep -qE 'too small|not completed' report
}

expect 0
expect 0 -DWATCHDOG -DTURNS=2
expect 0 -DPIN -DTURNS=2
expect 1 -DGUARD_BEFORE_LOCK -DPIN -DTURNS=2
expect 1 -DNO_DRAIN -DPIN -DTURNS=2
expect 1 -DNO_EPOCH_RULE
expect 1 -DNO_ATTEMPT_RULE
