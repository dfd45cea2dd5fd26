#!/bin/sh
set -e
[ "$(sh ordinal.sh 13)" = 13th ]
[ "$(sh ordinal.sh 23)" = 23rd ]
[ "$(sh ordinal.sh 1011)" = 1011th ]
