import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { button, sees, serve, suite } from "./browser.js";
import { chat } from "./chat.js";

const test = suite();

test("markup stays text in the page, the replay and the widget", async ({ daemon, page, open }) => {
  const markup = (where) => `${where} </script><img id=planted src=x onerror=alert(1)> [a](javascript:alert(1))`;
  const project = daemon.project(
    "markup",
    `[ $AGENTLOOP_ROLE = critic ] && verdict 'VERDICT: CONTINUE - done: ${markup("verdict")}; next: more'
    [ $AGENTLOOP_ITEM = 2 ] && result question '${markup("question")}'
    say '${markup("said")}'; append '<b id=planted>.txt' '${markup("line")}'; result done Wrote`,
  );
  const launch = { project, title: markup("title"), plan: `- [ ] one\n- [ ] two` };
  const { id } = await daemon.run("plan", launch, (run) => run.status === "waiting");
  await daemon.api("messages", { run: id, text: markup("message") });
  async function isText(scope, ...places) {
    for (const where of places) await scope.getByText(markup(where)).filter({ visible: true }).first().waitFor();
    assert.equal(await scope.locator("#planted, a[href^=javascript]").count(), 0);
  }
  for (const [path, ...places] of [
    ["/", "title", "question"],
    ["/messages", "message", "question"],
    ["/events", "title"],
    [`/runs/${id}`, "title", "question", "verdict"],
    [`/runs/${id}?tab=transcript&session=1`, "said"],
    [`/runs/${id}?tab=diff`, "line"],
  ]) {
    await open(path);
    await isText(page, ...places);
  }
  await page.goto(`file://${daemon.write("replay.html", await (await daemon.fetch(`export?id=${id}`)).text())}`);
  await button(page, "Diff").click();
  await isText(page, "title", "verdict", "line");
  await isText((await chat(page, daemon, "get_run", { id })).card, "title", "question");
});

test("the content policy stops a script that is not the page's own", async ({ page, faults, open }) => {
  await open();
  await sees(page, "No runs yet");
  await assert.rejects(page.addScriptTag({ content: "window.ran = true" }));
  assert.equal(await page.evaluate(() => window.ran), undefined);
  faults.length = 0;
});

test("a page on another local origin can neither read, launch nor frame, even with the token", async ({
  daemon,
  page,
  faults,
  open,
}) => {
  await open();
  await sees(page, "No runs yet");
  await page.goto(await serve(`<iframe src="${daemon.url}"></iframe>`));
  const outcomes = await page.evaluate(
    ({ url, token }) => {
      const headers = { authorization: `Bearer ${token}` };
      const launch = { method: "POST", body: JSON.stringify({ prompt: "From elsewhere" }) };
      const tries = [
        fetch(`${url}/api/state`),
        fetch(`${url}/api/state`, { headers }),
        fetch(`${url}/api/dispatch`, { ...launch, headers }),
        fetch(`${url}/api/dispatch`, { ...launch, headers, mode: "no-cors" }),
      ];
      return Promise.all(
        tries.map((tried) =>
          tried.then(
            (response) => response.type,
            () => "refused",
          ),
        ),
      );
    },
    { url: daemon.url, token: daemon.token },
  );
  assert.deepEqual(outcomes.slice(0, 3), ["refused", "refused", "refused"]);
  assert.notEqual(outcomes[3], "cors");
  assert.deepEqual((await daemon.api("runs")).rows, []);
  assert.ok(!page.frames().some((frame) => frame.url().startsWith(daemon.url)));
  assert.deepEqual(await page.context().cookies(), []);
  assert.match(faults.splice(0).join(), /frame-ancestors/);
});

test("without the token the page says how to get in, and a pasted link signs it in", async ({ daemon, page, open }) => {
  await page.goto(`${daemon.url}/#token=${daemon.key}`);
  await sees(page, "agentloop open");
  await open();
  await sees(page, "No runs yet");
});

test("the API refuses with a status, a cause and a remedy", async ({ daemon }) => {
  const own = { authorization: `Bearer ${daemon.token}` };
  const post = (body) => ({ method: "POST", body });
  for (const [path, options, status, cause] of [
    ["state", { headers: {} }, 401, /token/],
    ["stream", { headers: {} }, 401, /token/],
    ["connector", { headers: {} }, 401, /token/],
    ["state", { headers: { authorization: `Bearer ${daemon.key}` } }, 401, /token/],
    ["state", { headers: { ...own, origin: "http://127.0.0.1:1" } }, 403, /origin/],
    ["nothing", {}, 404, /no such route/],
    ["run?id=nothing", {}, 404, /nothing/],
    ["runs?limit=many", {}, 400, /limit/],
    ["dispatch", {}, 405, /Method/],
    ["dispatch", post("{"), 400, /not valid JSON/],
    ["control", post('{"id":"a","action":"dance"}'), 400, /action/],
    ["dispatch", post(JSON.stringify({ prompt: "a".repeat(2 << 20) })), 413, /2 MiB/],
  ]) {
    const response = await daemon.fetch(path, options);
    const { error } = await response.json();
    assert.equal(response.status, status, path);
    assert.match(error.cause, cause);
    assert.ok(error.code && error.remedy && !response.headers.has("access-control-allow-origin"));
  }
  const [rebound] = await once(
    get(`${daemon.url}/api/state`, { headers: { ...own, host: "rebound.example" } }),
    "response",
  );
  assert.equal(rebound.resume().statusCode, 403);

  const project = `${daemon.dir}/projects/${daemon.project("app", "")}`;
  await daemon.run("task", { project, prompt: `Look in ${project} for ${daemon.key}` });
  const state = JSON.stringify(await daemon.api("state"));
  assert.match(state, /"project":"app"/);
  for (const leak of [daemon.dir, daemon.key, daemon.token, ":null"]) assert.ok(!state.includes(leak), leak);
});
