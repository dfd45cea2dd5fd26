#!/bin/sh
set -e
[ "$(sh thousands.sh 999)" = 999 ]
[ "$(sh thousands.sh 1000000000)" = 1,000,000,000 ]
