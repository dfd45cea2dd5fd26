#!/bin/sh
set -e
[ "$(sh duration.sh 0)" = 0:00:00 ]
[ "$(sh duration.sh 360000)" = 100:00:00 ]
