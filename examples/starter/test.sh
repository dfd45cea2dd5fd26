#!/bin/sh
set -e
check() {
  got=$(sh slug.sh "$1")
  [ "$got" = "$2" ] || { echo "FAIL: $1 gave $got, not $2"; exit 1; }
  echo "ok: $1"
}

check 'Hello' hello
