#!/bin/sh
# Each line of tests/NAME.txt is an input for NAME.sh, then the output that it must give.
set -e
for cases in tests/*.txt; do
  name=$(basename "$cases" .txt)
  while read -r input wanted; do
    got=$(sh "$name.sh" "$input")
    [ "$got" = "$wanted" ] || { echo "FAIL: $name $input gave $got, not $wanted"; exit 1; }
  done <"$cases"
  echo "ok: $name"
done
