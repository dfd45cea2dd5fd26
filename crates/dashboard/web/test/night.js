// A scripted night's work: runs of every kind and in most states, for screenshots and for checks of every view.

const list = (...titles) => titles.map((title) => `- [ ] ${title}\n`).join("");
const TESTS = "echo 'Ran 14 tests in 0.31s' && ! grep -rs BROKEN src && echo OK\n";

const INVOICES = `
case $AGENTLOOP_ROLE-$AGENTLOOP_ITEM in
  worker-1)
    append src/export.py 'def write_csv(invoices, out):
    writer = csv.writer(out)
    writer.writerow(COLUMNS)
    writer.writerows(map(row, invoices))'
    result done 'Added write_csv.' ;;
  critic-1) verdict 'VERDICT: CONTINUE - done: one row an invoice, under a header; next: amounts' ;;
  worker-2)
    if told 'rounds 2.675'; then
      sed -i.old 's/float(invoice.total)/invoice.total.quantize(CENT)/' src/export.py && rm src/export.py.old
      result done 'Amounts stay Decimal from the database to the file.'
    fi
    append src/money.py 'CENT = Decimal("0.01")'
    result done 'Amounts have two decimals.' ;;
  critic-2)
    grep -q float src/export.py && verdict 'VERDICT: FAIL - \`row\` still goes through float, which rounds 2.675 down. Keep amounts as Decimal, and test that case.'
    verdict 'VERDICT: CONTINUE - done: exact amounts, with a test for 2.675; next: the command' ;;
  worker-3) result question 'Should voided invoices appear in the export? The plan does not say, and the PDF report leaves them out.' ;;
  worker-4)
    say 'I will add the command beside \`report\`, and reuse its date options.'
    tool Read file_path src/cli.py
    run 'cat src/export.py'
    append src/cli.py 'def export(since, until): write_csv(between(since, until), sys.stdout)'
    run 'sh test.sh'
    say 'The suite is green. Next, a test for an empty date range.'
    hold invoices ;;
esac`;

const SEARCH = `
turn=$(($(cat "$here/turns" 2>/dev/null || echo 0) + 1)) && echo $turn >"$here/turns"
set -- '371 Cache the tokenised query' '398 Sort postings lazily' '377 Intern field names' '296 Skip lists in the postings' \\
  '334 Scan segments in parallel' 'x Map the index into memory' '255 Score only the top 100 candidates' \\
  '271 Pack document ids as varints' '259 Prefetch the next block' '214 Stop early at the score bound' '188 Reuse the heap between queries'
shift $((turn - 1))
echo "\${1%% *}" >src/speed && echo "# \${1#* }" >>src/notes
result done "\${1#* }"`;
const BENCH = `n=$(($(cat "$0.count" 2>/dev/null || echo 0) + 1)) && echo $n >"$0.count"
speed=$(cat src/speed) && [ "$speed" != x ] && echo "METRIC p95_ms=$((speed + n * 7 % 9 - 4))"`;

const STOREFRONT = `
case $AGENTLOOP_ROLE in
  supervisor) sleep 0.2; end '[{"item":1,"task":"Translate"},{"item":2,"task":"Format"},{"item":3,"task":"Mirror"},{"item":4,"task":"Route"}]' ;;
  critic) sleep 0.2; verdict 'The change does what its item asks, and has a test.
VERDICT: PASS' ;;
  *) sleep 0.$((AGENTLOOP_ITEM * 2)); append src/part$AGENTLOOP_ITEM.txt done; result done 'Done, with a test.' ;;
esac`;

const ONE_BLOCKS = `
[ $AGENTLOOP_ROLE-$AGENTLOOP_ITEM = worker-3 ] && append src/retry.txt BROKEN && result done 'Retries use the new client.'
[ $AGENTLOOP_ROLE = worker ] && append src/part$AGENTLOOP_ITEM.txt done && result done 'Moved to the new client.'
verdict 'VERDICT: CONTINUE - done: the call uses the v3 client, with its test; next: the following item'`;

const EDITS = `[ $AGENTLOOP_ROLE = worker ] && append notes.txt "$AGENTLOOP_RUN $AGENTLOOP_ITEM" && result done 'The test waited on a timer; it now waits for the response.'`;
const LOGGED_OUT = `echo '{"type":"result","is_error":true,"api_error_status":401,"result":"The login has expired"}'; exit 1`;

export async function night(daemon) {
  const verify = "sh test.sh";
  const project = (name, agent, files) =>
    daemon.project(name, agent, { "test.sh": TESTS, "src/README": "\n", ...files });
  const runs = {};

  project("gateway", EDITS);
  runs.task = await daemon.run("task", { project: "gateway", prompt: "Fix the flaky login test", verify });
  await daemon.api("land", { id: runs.task.id });
  const logging = list("Replace print calls", "Add request ids", "Document the fields");
  await daemon.run("plan", { project: "gateway", title: "Structured logging", plan: logging, maxCycles: 2, verify });

  runs.partial = await daemon.run("plan", {
    project: project("billing", ONE_BLOCKS),
    title: "Move to the v3 payments API",
    plan: list("Create charges", "Verify webhooks", "Retry failed payments", "Issue refunds"),
    verify,
  });

  daemon.write("holdout/locales.sh", "#!/bin/sh\ntrue\n");
  runs.goal = await daemon.run("goal", {
    project: project("storefront", STOREFRONT),
    goal: `# Ship the shop in three languages\n\n${list("Every string is translated", "Prices follow the locale", "Arabic reads right to left", "Each language has its own URL")}`,
    holdout: `${daemon.dir}/holdout`,
    verify,
  });

  runs.metric = await daemon.run("metric", {
    project: project("search", SEARCH, { "src/speed": "412\n", "bench.sh": BENCH, ".gitignore": "*.count\n" }),
    goal: "Make queries faster",
    ...{ evalCommand: "sh bench.sh", metric: "p95_ms", direction: "lower", filesInScope: ["src/**"], threshold: 200 },
  });

  const paused = { project: project("docs", LOGGED_OUT), prompt: "Rewrite the quickstart" };
  runs.paused = await daemon.run("task", paused, (run) => run.status === "paused");

  const source =
    "import csv\n\nCOLUMNS = ['number', 'customer', 'total']\n\n\ndef row(invoice):\n    return [invoice.number, invoice.customer, float(invoice.total)]\n\n\n";
  const plan = list(
    "Write invoices as CSV rows",
    "Format amounts exactly",
    "Filter by status and date",
    "Add the `export` command",
    "Document the columns",
  );
  const launch = {
    project: project("invoices", INVOICES, { "src/export.py": source }),
    title: "CSV export for invoices",
    plan,
    verify,
  };
  runs.plan = await daemon.run("plan", launch, (run) => run.items[3]?.status === "active");
  await daemon.api("messages", { run: runs.plan.id, text: "Use the `csv` module, not pandas." });
  return runs;
}

/** Each view's name, its path, and something that shows once it is drawn. */
export const views = (runs) => [
  ["overview", "/", ".need"],
  ["plan", `/runs/${runs.plan.id}`, ".cycle"],
  ["transcript", `/runs/${runs.plan.id}?tab=transcript`, ".entry.output"],
  ["diff", `/runs/${runs.plan.id}?tab=diff`, ".line.removed"],
  ["partial", `/runs/${runs.partial.id}`, ".cycle"],
  ["report", `/runs/${runs.partial.id}?tab=report`, ".document"],
  ["task", `/runs/${runs.task.id}`, ".entry"],
  ["paused", `/runs/${runs.paused.id}`, ".callout"],
  ["metric", `/runs/${runs.metric.id}`, ".plot circle"],
  ["goal", `/runs/${runs.goal.id}`, ".lane"],
  ["runs", "/runs", ".row"],
  ["queue", "/queue", ".empty"],
  ["messages", "/messages", ".message-row"],
  ["events", "/events", ".event"],
  ["connector", "/connector", ".setting"],
  ["launcher", "/new", ".engines"],
];
