#!/bin/sh
# A scripted stand-in for Claude Code. It logs each session in the test's folder, and then runs the test's own script
# with the functions below. ROLE and ITEM say what the session is, and the file $PROMPT holds its prompt.
case "$1" in
--version) echo "2.1.358 (Claude Code)" && exit ;;
auth) echo '{"loggedIn":true,"authMethod":"claude.ai"}' && exit ;;
esac
LOG="${0%/*}/../log" ROLE=$AGENTLOOP_ROLE ITEM=${AGENTLOOP_ITEM:-0}
PROMPT="$LOG/prompt-$$"
cat >"$PROMPT"
echo "$*" >"$LOG/arguments-$$"
echo "$ROLE $ITEM $$ $AGENTLOOP_RUN" >>"$LOG/sessions"

# Prints a final message, which costs ten cents and 150 tokens, and stays alive.
result() {
    text=$(printf '%s\n' "$1" | sed 's/[\\"]/\\&/g; s/$/\\n/' | tr -d '\n')
    printf '{"type":"result","subtype":"success","is_error":false,"result":"%s","total_cost_usd":0.1,' "$text"
    echo '"usage":{"input_tokens":100,"output_tokens":50}}'
}
# Ends with a final message.
say() { result "$1" && exit; }
# report STATUS [SUMMARY [MORE_JSON]]
report() { say "LOOP_RESULT {\"status\":\"$1\",\"summary\":\"${2:-Did item $ITEM.}\"${3:+,$3}}"; }
verdict() { say "VERDICT: $1"; }
# api_error CLASS STATUS
api_error() {
    echo "{\"type\":\"assistant\",\"error\":\"$1\",\"message\":{\"content\":[]}}"
    echo "{\"type\":\"result\",\"subtype\":\"success\",\"is_error\":true,\"api_error_status\":$2,\"result\":\"API Error: $2\"}"
    exit 1
}
# quota STATUS USED_FRACTION SECONDS_TO_RESET
quota() {
    printf '{"type":"rate_limit_event","rate_limit_info":{"status":"%s","utilization":%s,"resetsAt":%s}}\n' \
        "$1" "$2" $(($(date +%s) + $3))
}
# usage_limit SECONDS_TO_RESET
usage_limit() { quota rejected 1 "$1" && api_error rate_limit 429; }
# Prints how often it has been called with this name, this call included.
count() { echo >>"$LOG/count-$1" && echo $(($(wc -l <"$LOG/count-$1"))); }
# Succeeds the first time that it is called with this name.
once() { [ "$(count "$1")" = 1 ]; }
# Succeeds if the prompt holds this text.
told() { grep -qF -- "$1" "$PROMPT"; }
# mark and await meet `Daemon::marked` and `Daemon::mark`.
mark() { : >"$LOG/mark-$1"; }
await() { until [ -e "$LOG/mark-$1" ]; do sleep 0.02; done; }
hang() { exec sleep 600; }

# shellcheck source=/dev/null
. "$LOG/script"

# What a session does if the script has not ended it.
case $ROLE in
critic) verdict "CONTINUE - done: item $ITEM; next: the rest" ;;
*) echo "$ITEM" >>"item-$ITEM.txt" && report "done" ;;
esac
