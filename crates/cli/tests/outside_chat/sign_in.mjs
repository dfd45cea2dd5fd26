// Signs in with the official client, playing the user's browser at the consent page. Prints what it saw, as JSON.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

const [origin, port, pairingCode] = process.argv.slice(1);
const redirectUrl = "http://localhost:1/callback";

const proxy = createServer((incoming, outgoing) => {
  const headers = { ...incoming.headers, host: new URL(origin).host, "x-forwarded-proto": "https" };
  const upstream = request({ host: "127.0.0.1", port, method: incoming.method, path: incoming.url, headers });
  upstream.on("response", (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)));
  incoming.pipe(upstream);
}).listen(0, "127.0.0.1");
await once(proxy, "listening");

// Stands in for DNS and TLS. Any URL outside the public origin fails the test.
const grants = [];
function viaProxy(input, init) {
  const url = new URL(input);
  assert.equal(url.origin, origin);
  if (url.pathname === "/token") grants.push(new URLSearchParams(init.body).get("grant_type"));
  return fetch(`http://127.0.0.1:${proxy.address().port}${url.pathname}${url.search}`, { ...init, redirect: "manual" });
}

const saved = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "The TypeScript SDK", redirect_uris: [redirectUrl] },
  state: () => "some-state",
  redirectToAuthorization: (url) => void (saved.consentUrl = url),
};
for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
  authProvider[name] = () => saved[name];
  authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (saved[name] = value);
}
const transport = () => new StreamableHTTPClientTransport(new URL("/mcp", origin), { authProvider, fetch: viaProxy });
const client = () => new Client({ name: "test", version: "1" });

const refused = transport();
await assert.rejects(client().connect(refused), UnauthorizedError);

const page = await (await viaProxy(saved.consentUrl)).text();
const hidden = [...page.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)].map((match) => match.slice(1));
const body = new URLSearchParams([...hidden, ["pairing_code", pairingCode]]);
const consented = await viaProxy(new URL(page.match(/action="([^"]+)"/)[1], origin), { method: "POST", body });
await refused.finishAuth(new URL(consented.headers.get("location")).searchParams);

const signedIn = client();
await signedIn.connect(transport());
const status = async () => (await signedIn.callTool({ name: "agentloop_status", arguments: {} })).structuredContent;
const before = await status();
saved.tokens = { ...saved.tokens, access_token: "no-longer-valid" };
const after = await status();

console.log(JSON.stringify({ projects: [before.projects, after.projects], grants }));
await signedIn.close();
proxy.close();
proxy.closeAllConnections();
