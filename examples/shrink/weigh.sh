#!/bin/sh
echo "METRIC bytes=$(wc -c <site.css | tr -d ' ')"
