import { useEffect, useState } from "preact/hooks";
import type { ChangeConnector, ConnectorView, TunnelProvider, TunnelStatus } from "../protocol";
import { capital, clock } from "../ui/format";
import { Icon } from "../ui/Icon";
import { Ago, Callout, Section, useNow } from "../ui/parts";
import { type Look, Tag } from "../ui/status";
import { Inline } from "../ui/Text";
import { post } from "./api";
import { Dialog, ReadTrouble, Trouble } from "./forms";
import { announce, useAction, useLive } from "./live";
import { View } from "./View";

const TUNNELS: Record<TunnelStatus, Look> = {
  off: ["ring", "gray"],
  starting: ["spinner", "accent"],
  up: ["passed", "green"],
  down: ["failed", "red"],
};
const PROVIDERS: TunnelProvider[] = ["cloudflared", "ngrok", "tailscale"];
/** The bridge's changes are not on the stream, so this one view asks, and only while it is on screen. */
const ASK_MS = 2000;

/** The key is fetched only when asked for, and forgotten when hidden. */
function Address({ label, url, keyed }: { label: string; url: string; keyed: boolean }) {
  const [shown, setShown] = useState<string>();
  const [copied, setCopied] = useState(false);
  const { problem, run } = useAction();
  const whole = async () => (keyed ? `${url}?key=${(await post("connector", { action: "reveal" })).key}` : url);
  async function copy() {
    await navigator.clipboard.writeText(await whole());
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return (
    <li class="setting" aria-label={label}>
      <div class="grow">
        <strong>{label}</strong>
        <p class="mono muted">{shown ?? "••••••••••••••••••••••••"}</p>
        <Trouble problem={problem} />
      </div>
      <button type="button" class="button" onClick={() => run(async () => setShown(shown ? undefined : await whole()))}>
        {shown ? "Hide" : "Show"}
      </button>
      <button type="button" class="button" onClick={() => run(copy)}>
        <Icon name={copied ? "check" : "copy"} />
        {copied ? "Copied" : "Copy"}
      </button>
    </li>
  );
}

function Settings({ view }: { view: ConnectorView }) {
  const { busy, problem, run } = useAction();
  const [provider, setProvider] = useState("");
  const [pairing, setPairing] = useState<ConnectorView>();
  const [rotating, setRotating] = useState(false);
  const [rotations, setRotations] = useState(0);
  const now = useNow(pairing && 1000);
  const expires = pairing?.pairingExpiresAt ?? 0;
  const [icon, tone] = TUNNELS[view.tunnel];
  const button = (label: string, request: ChangeConnector, then?: (view: ConnectorView) => void) => (
    <button
      type="button"
      class="button"
      aria-disabled={busy}
      onClick={() => run(() => post("connector", request).then(then))}
    >
      {label}
    </button>
  );
  const rotate = () => post("connector", { action: "rotateKey" }).then(() => setRotations(rotations + 1));
  return (
    <>
      <Trouble problem={problem} />
      {view.problem && (
        <Callout tone="red" icon="warning">
          <Inline text={view.problem} />
        </Callout>
      )}
      <Section title="Claude and ChatGPT">
        <ul class="card list">
          <li class="setting">
            <div class="grow">
              <strong>Tunnel</strong>{" "}
              <Tag tone={tone} icon={icon}>
                {[capital(view.tunnel), view.tunnel !== "off" && view.provider].filter(Boolean).join(" · ")}
              </Tag>
              <p class="muted">
                {view.lasting === false
                  ? "This address changes at each start, and the connector must then be added again."
                  : "A hosted chat needs a public address. Only the MCP port is tunnelled, never this page."}
              </p>
            </div>
            {view.tunnel === "off" && (
              <select
                aria-label="Provider"
                value={provider}
                onChange={(event) => setProvider(event.currentTarget.value)}
              >
                <option value="">Default</option>
                {PROVIDERS.map((name) => (
                  <option key={name}>{name}</option>
                ))}
              </select>
            )}
            {view.tunnel === "off"
              ? button("Start tunnel", { action: "startTunnel", provider: PROVIDERS.find((name) => name === provider) })
              : button("Stop tunnel", { action: "stopTunnel" })}
          </li>
          {view.publicUrl && (
            <Address
              key={`${view.publicUrl} ${rotations}`}
              label="Connector URL"
              url={view.publicUrl}
              keyed={!view.oauth}
            />
          )}
          {view.oauth && (
            <li class="setting">
              <div class="grow">
                <strong>Pairing code</strong>
                <p class="muted">
                  {expires > now
                    ? `Good until ${clock(expires)}.`
                    : "The sign-in page asks for it, once for each chat client."}
                </p>
              </div>
              {expires > now && <output class="pairing mono">{pairing?.pairingCode}</output>}
              {button("Get a code", { action: "pair" }, setPairing)}
            </li>
          )}
        </ul>
        <p class="note">
          Add the URL in Claude under Settings, Connectors; in ChatGPT under Plugins, “Add custom MCP server”.
        </p>
      </Section>
      <Section title="On this machine">
        <ul class="card list">
          <Address key={rotations} label="Local URL, with its key" url={view.localUrl} keyed />
          <li class="setting">
            <div class="grow">
              <strong>Key</strong>
              <p class="muted">Whoever has it can start runs in your projects.</p>
            </div>
            <button type="button" class="button" onClick={() => setRotating(true)}>
              Replace the key
            </button>
          </li>
        </ul>
        <p class="note">
          <code>agentloop connect</code> prints the line for Claude Code and for Codex.
        </p>
      </Section>
      <Section title="Signed-in clients">
        {view.clients.length === 0 && (
          <p class="card quiet">None yet. A chat that signs in with a pairing code appears here.</p>
        )}
        {view.clients.length > 0 && (
          <ul class="card list">
            {view.clients.map((client) => (
              <li key={client.id} class="setting">
                <div class="grow">
                  <strong>{client.name}</strong>
                  <p class="muted">
                    {client.redirectHost} · signed in <Ago at={client.grantedAt} />
                  </p>
                </div>
                {button("Revoke", { action: "revoke", client: client.id })}
              </li>
            ))}
          </ul>
        )}
      </Section>
      {rotating && (
        <Dialog title="Replace the key?" confirm="Replace" danger onSubmit={rotate} onClose={() => setRotating(false)}>
          <p class="muted">Clients that use the present key stop working until you give them the new URL.</p>
        </Dialog>
      )}
    </>
  );
}

export function Connector() {
  const { data, problem } = useLive("connector", {});
  const changing = data && (data.tunnel !== "off" || data.oauth);
  useEffect(() => {
    if (!changing) return;
    const timer = setInterval(() => document.hidden || announce(), ASK_MS);
    return () => clearInterval(timer);
  }, [changing]);
  return (
    <View title="Connector">
      <div class="stack narrow">
        <ReadTrouble problem={problem} />
        {data && <Settings view={data} />}
      </div>
    </View>
  );
}
