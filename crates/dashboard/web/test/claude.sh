#!/bin/sh
# Stands in for Claude Code. A session runs the project's own .agent.sh, which has the functions below.
case $1 in
  --version) echo "2.1.0 (scripted)" && exit ;;
  auth) echo '{"loggedIn":true,"authMethod":"claude.ai"}' && exit ;;
esac
here=${0%/*}
prompt=$(cat)
cost=0.21

json() { printf '%s\n' "$1" | sed 's/\\/\\\\/g; s/"/\\"/g; s/	/\\t/g' | awk '{ printf "%s%s", (NR > 1 ? "\\n" : ""), $0 }'; }
block() { printf '{"type":"%s","message":{"content":[%s]}}\n' "$1" "$2"; }
say() { block assistant "{\"type\":\"text\",\"text\":\"$(json "$1")\"}"; }
tool() { block assistant "{\"type\":\"tool_use\",\"id\":\"t\",\"name\":\"$1\",\"input\":{\"$2\":\"$(json "$3")\"}}"; }
run() {
  tool Bash command "$1"
  block user "{\"type\":\"tool_result\",\"tool_use_id\":\"t\",\"content\":\"$(json "$(sh -c "$1" 2>&1)")\"}"
}
append() { printf '%s\n' "$2" >>"$1" && tool Edit file_path "$1"; }
told() { case $prompt in *"$1"*) ;; *) return 1 ;; esac; }
# Waits until the test calls release(NAME).
hold() { until [ -e "$here/released-$1" ]; do sleep 0.05; done; }
# Passes on the stream lines that the test writes to feed(NAME).
relay() { cat "$here/feed-$1"; }
end() {
  printf '{"type":"result","subtype":"success","result":"%s","total_cost_usd":%s,"usage":{"input_tokens":41200}}\n' "$(json "$1")" "$cost"
  exit
}
result() { end "LOOP_RESULT {\"status\":\"$1\",\"summary\":\"$(json "$2")\"}"; }
verdict() { cost=0.06 && end "$1"; }

[ -f .agent.sh ] && . ./.agent.sh
[ "$AGENTLOOP_ROLE" = critic ] && verdict "VERDICT: CONTINUE - done: the item; next: the rest"
printf '%s\n' '{"type":"result","subtype":"success","result":"LOOP_RESULT {\"status\":\"done\",\"summary\":\"Done.\"}"}'
