#!/bin/sh
# Every class that the page uses has a rule.
for class in $(sed -n 's/.*class="\([a-z]*\)".*/\1/p' index.html); do
  grep -q "\.$class" site.css || { echo "FAIL: no rule for .$class"; exit 1; }
done
echo ok
