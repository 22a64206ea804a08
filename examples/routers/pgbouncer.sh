#!/bin/sh
# A `router.command` for a PgBouncer on this host, as a model for other routers:
#
#   pgbouncer.sh CONSOLE FILE pause|repoint|resume
#
# CONSOLE is the connection string of the admin console, and FILE is included in the [databases]
# section of pgbouncer.ini. pgreshard runs one `repoint` at a time, so FILE needs no lock.
set -eu
console=$1 file=$2 action=$3
alias=tenant_$PGRESHARD_ESCAPED_TENANT

run_console() {
  psql --no-psqlrc --quiet --no-align --tuples-only --dbname="$console" --command="$1"
}

case $action in
  pause)
    run_console "PAUSE \"$alias\""
    ;;
  repoint)
    {
      awk -v alias="$alias" '$1 != alias' "$file"
      echo "$alias = host=$PGRESHARD_HOST port=$PGRESHARD_PORT dbname=$PGRESHARD_DATABASE"
    } >"$file.new"
    chmod 644 "$file.new"
    mv "$file.new" "$file"
    run_console RELOAD
    # RELOAD reports success even if it could not read the file.
    run_console "SHOW DATABASES" |
      grep -qF "$alias|$PGRESHARD_HOST|$PGRESHARD_PORT|$PGRESHARD_DATABASE|"
    ;;
  resume)
    if ! output=$(run_console "RESUME \"$alias\"" 2>&1); then
      echo "$output" | grep -qE 'is not paused|no such database' || { echo "$output" >&2; exit 1; }
    fi
    ;;
  *)
    echo "unknown action: $action" >&2
    exit 2
    ;;
esac
