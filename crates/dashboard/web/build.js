// Builds the three self-contained HTML files in dist/. With --check, fails if the committed ones are stale.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const root = import.meta.dirname;
const ICON = encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16" fill="none" stroke="#6c74e6" stroke-width="2" ' +
    'stroke-linecap="round" stroke-linejoin="round"><path d="M14 8a6 6 0 1 1-3.5-5.45M5.5 7.5l2.5 2.5 6-6.5"/></svg>',
);

const PREACT_LICENCE = readFileSync(join(root, "node_modules/preact/LICENSE"), "utf8");

const TARGETS = {
  page: { allow: "connect-src 'self'" },
  replay: {
    allow: "connect-src 'none'",
    data: '<script type="application/json" id="replay">REPLAY_JSON</script>',
  },
  // A chat host sets the widget's policy, and may add scripts of its own.
  widget: {},
};

async function bundle(entry) {
  const options = { absWorkingDir: root, entryPoints: [entry], bundle: true, minify: true, write: false };
  return (await build({ ...options, target: ["chrome120", "firefox121", "safari17"] })).outputFiles[0].text;
}

async function html(name, { allow, data = "" }) {
  const script = await bundle(`src/${name}/main.tsx`);
  const style = await bundle(`src/styles/${name}.css`);
  const hash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  const policy = `default-src 'none'; script-src ${hash(script)}; style-src ${hash(style)}; img-src data:; ${allow}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'`;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
${allow ? `<meta http-equiv="Content-Security-Policy" content="${policy}">` : ""}
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>agentloop</title>
<link rel="icon" href="data:image/svg+xml,${ICON}">
<style>${style}</style>
<body>${data}
<script>${script}</script>
<!-- The script includes Preact.
${PREACT_LICENCE}-->
</html>
`;
}

for (const [name, target] of Object.entries(TARGETS)) {
  const path = join(root, "dist", `${name}.html`);
  const built = await html(name, target);
  if (readFileSync(path, "utf8") === built) continue;
  if (process.argv.includes("--check")) {
    console.error(`dist/${name}.html is stale: run \`npm run build\` and commit it.`);
    process.exitCode = 1;
  } else {
    writeFileSync(path, built);
  }
}
