#!/bin/sh
# Prints the slug of the title in $1.
printf '%s\n' "$1" |
  tr '[:upper:]' '[:lower:]'
