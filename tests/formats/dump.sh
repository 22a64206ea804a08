#!/usr/bin/env bash
# dump.sh [BUILD_DIRECTORY]: dumps a fleet of today's format, which every later release must be able to upgrade.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/packages.sh
find_programs
directory=$(mktemp -d)
trap 'rm -r "$directory"' EXIT
PGRESHARD_TEST_KEEP_DUMP=$directory "${1:-build}/system_tests" 'a fleet that was dumped*'

format=$(sed -n '/^COPY pgreshard.fleet /{n;p}' "$directory/main.sql" | cut -f 2)
mkdir -p "tests/formats/format$format"
for shard in main s1; do
  # Without the lines that only this version of psql knows, and without comments.
  grep -vE '^(\\(un)?restrict |--$|-- (Name|Data for|Dumped|PostgreSQL)|$)' "$directory/$shard.sql" \
    >"tests/formats/format$format/$shard.sql"
done
