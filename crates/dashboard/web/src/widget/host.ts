// The app's side of MCP Apps: JSON-RPC with the chat host, over postMessage.
// The official client would add some 300 kB to every card, for the five messages that this one needs.

export type ToolResult = { isError?: boolean; structuredContent?: object; content?: { text?: string }[] };
export type Context = { theme?: "light" | "dark" };
type Handlers = {
  onResult: (result: ToolResult) => void;
  onContext: (context: Context) => void;
  onTeardown: () => void;
};

const PROTOCOL = "2026-01-26";
const ANSWER_MS = 30_000;
const pending = new Map<number, (message: { result?: unknown; error?: { message: string } }) => void>();
let lastId = 0;

// A sandboxed frame cannot know its host's origin.
const send = (message: object) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

function request<T>(method: string, params: object) {
  const id = ++lastId;
  return new Promise<T>((resolve, reject) => {
    const timer = setTimeout(() => pending.get(id)?.({ error: { message: "The host did not answer." } }), ANSWER_MS);
    pending.set(id, ({ result, error }) => {
      clearTimeout(timer);
      pending.delete(id);
      if (error) reject(new Error(error.message));
      else resolve(result as T);
    });
    send({ id, method, params });
  });
}

export const callTool = (name: string, values: object) =>
  request<ToolResult>("tools/call", { name, arguments: values });

export async function connect({ onResult, onContext, onTeardown }: Handlers) {
  addEventListener("message", ({ source, data }) => {
    if (source !== parent || data?.jsonrpc !== "2.0") return;
    const { id, method, params } = data;
    if (method === undefined) return pending.get(id)?.(data);
    if (method === "ui/notifications/tool-result") onResult(params);
    if (method === "ui/notifications/tool-cancelled")
      onResult({ isError: true, content: [{ text: "The call was cancelled." }] });
    if (method === "ui/notifications/host-context-changed") onContext(params);
    if (method === "ui/resource-teardown") onTeardown();
    if (id === undefined) return;
    const known = method === "ping" || method === "ui/resource-teardown";
    send(known ? { id, result: {} } : { id, error: { code: -32601, message: "Method not found" } });
  });
  const appInfo = { name: "agentloop", version: "1" };
  const host = await request<{ hostContext?: Context }>("ui/initialize", {
    appInfo,
    appCapabilities: {},
    protocolVersion: PROTOCOL,
  });
  onContext(host.hostContext ?? {});
  send({ method: "ui/notifications/initialized" });
  new ResizeObserver(() => {
    send({
      method: "ui/notifications/size-changed",
      params: { height: Math.ceil(document.body.getBoundingClientRect().height) },
    });
  }).observe(document.body);
}
