#!/bin/sh
# Prints tenths of a percent: 125 is 12.5%.
echo "$(($1 / 10)).$(($1 % 10))%"
