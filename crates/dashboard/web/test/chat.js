// A chat host for the widget: the official ext-apps bridge in a page, passing tool calls on to the daemon.
import assert from "node:assert/strict";
import { build } from "esbuild";
import { serve } from "./browser.js";

/** What MCP Apps prescribes for a resource that declares no policy of its own. */
const POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

const HOST = `
import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";
window.show = async (html, result, theme) => {
  const frame = document.querySelector("iframe");
  const bridge = new AppBridge(null, { name: "test", version: "1" }, { serverTools: {} }, { hostContext: { theme } });
  bridge.oncalltool = (params) => window.callTool(params);
  bridge.onsizechange = ({ height }) => { frame.style.height = height + "px"; };
  bridge.oninitialized = () => bridge.sendToolInput({ arguments: {} }).then(() => bridge.sendToolResult(result));
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = html;
  window.bridge = bridge;
};`;

/** Calls a tool as a chat would, and shows the widget that it names. `calls` collects the widget's own calls. */
export async function chat(page, daemon, name, values, theme = "light") {
  const { tools } = await daemon.mcp("tools/list", {});
  const uri = tools.find((tool) => tool.name === name)._meta.ui.resourceUri;
  const [resource] = (await daemon.mcp("resources/read", { uri })).contents;
  assert.equal(resource.mimeType, "text/html;profile=mcp-app");

  const calls = [];
  await page.exposeFunction("callTool", (params) => {
    calls.push(params);
    return daemon.mcp("tools/call", { name: params.name, arguments: params.arguments });
  });
  await page.goto(
    await serve(`<!doctype html><meta name="color-scheme" content="${theme}">
    <iframe sandbox="allow-scripts" style="width: 98%; max-width: 680px; height: 10px; border: 1px solid #8885; border-radius: 12px"></iframe>`),
  );
  const stdin = { contents: HOST, resolveDir: import.meta.dirname };
  await page.addScriptTag({ content: (await build({ stdin, bundle: true, write: false })).outputFiles[0].text });
  const result = await daemon.mcp("tools/call", { name, arguments: values });
  const html = resource.text.replace("<meta", `<meta http-equiv="Content-Security-Policy" content="${POLICY}"><meta`);
  await page.evaluate((given) => window.show(...given), [html, result, theme]);
  return { card: page.frameLocator("iframe"), calls, result: result.structuredContent };
}
