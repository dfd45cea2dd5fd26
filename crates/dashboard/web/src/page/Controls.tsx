import { useRef, useState } from "preact/hooks";
import type { Action, RunView } from "../protocol";
import { money } from "../ui/format";
import { Icon, type IconName } from "../ui/Icon";
import { isLive } from "../ui/status";
import { post, request } from "./api";
import { FIELDS, Field, type Name, requestOf, type Values } from "./fields";
import { Dialog } from "./forms";
import type { useAction } from "./live";

type Asking = { run: RunView; onClose: () => void };

function Steer({ run, onClose }: Asking) {
  const send = (form: FormData) => post("messages", { run: run.id, text: String(form.get("text")) });
  return (
    <Dialog title="Steer this run" confirm="Send" onSubmit={send} onClose={onClose}>
      <p class="muted">Every later worker and critic gets this text. A session that is at work goes on without it.</p>
      <textarea name="text" rows={4} required aria-label="Guidance" placeholder="Use the csv module, not pandas." />
    </Dialog>
  );
}

function Cancel({ run, onClose }: Asking) {
  const cancel = () => post("control", { id: run.id, action: "cancel" });
  return (
    <Dialog title="Cancel this run?" confirm="Cancel the run" danger onSubmit={cancel} onClose={onClose}>
      <p class="muted">
        Its agents are ended at once. Checkpoints stay on the branch, and unfinished work is kept aside.
      </p>
    </Dialog>
  );
}

function Resume({ run, onClose }: Asking) {
  const [values, setValues] = useState<Values>({});
  const rounds: Name[] = run.kind === "task" ? [] : [run.kind === "plan" ? "maxCycles" : "maxIterations"];
  const names: Name[] = [...rounds, "maxCostUsd", "maxMinutes", "stopAt"];
  const told = useRef("");
  async function resume(form: FormData) {
    // Guidance goes first, to reach the first worker, and only once if the budgets are then refused.
    const text = String(form.get("text")).trim();
    if (text && text !== told.current) await post("messages", { run: run.id, text });
    told.current = text;
    await post("control", { ...requestOf(values, names), id: run.id, action: "resume" });
  }
  const examples: Partial<Record<Name, string>> = {
    ...Object.fromEntries(rounds.map((name) => [name, `${run.cycles} of ${run.maxCycles} spent`])),
    maxCostUsd: run.costUsd === undefined ? "" : `${money(run.costUsd)} spent`,
    stopAt: FIELDS.stopAt.example,
  };
  return (
    <Dialog title="Resume this run" confirm="Resume" onSubmit={resume} onClose={onClose}>
      <label class="field">
        Guidance
        <textarea name="text" rows={3} placeholder="How to get past what stopped it" />
      </label>
      <p class="muted">Budgets count what it has spent so far, except minutes, which start again. All are optional.</p>
      <div class="fields limits">
        {names.map((name) => (
          <Field key={name} name={name} values={values} onChange={setValues} example={examples[name]} />
        ))}
      </div>
    </Dialog>
  );
}

function Land({ run, onClose }: Asking) {
  const land = (form: FormData) => post("land", { id: run.id, squash: form.has("squash") });
  return (
    <Dialog title="Land this run" confirm="Land" onSubmit={land} onClose={onClose}>
      <p class="muted">
        Merges <code>{run.branch}</code> into the branch that it started from. If that has moved, the checks run on the
        merged tree first. Nothing is pushed.
      </p>
      <label class="field" data-type="flag">
        <input type="checkbox" name="squash" />
        Squash into one commit, authored by me
      </label>
    </Dialog>
  );
}

async function saveReplay(id: string) {
  const href = URL.createObjectURL(await (await request(`export?id=${id}`)).blob());
  Object.assign(document.createElement("a"), { href, download: `agentloop-${id}.html` }).click();
  URL.revokeObjectURL(href);
}

const DIALOGS = { Steer, Cancel, Resume, Land };

export function Controls({ run, action }: { run: RunView; action: ReturnType<typeof useAction> }) {
  const [open, setOpen] = useState<keyof typeof DIALOGS>();
  const Open = open && DIALOGS[open];
  const live = isLive(run.status);
  const paused = run.status === "paused";
  const unfinished = !live && run.status !== "done" && run.status !== "passed";
  const control = (name: Action) => () => action.run(() => post("control", { id: run.id, action: name }));
  const button = (label: string, icon: IconName, title: string, onClick: () => void, primary = false) => (
    <button
      type="button"
      class={primary ? "button primary" : "button"}
      title={title}
      aria-disabled={action.busy}
      onClick={onClick}
    >
      <Icon name={icon} />
      {label}
    </button>
  );
  return (
    <>
      {live && button("Steer", "message", "Write to the agents that come next", () => setOpen("Steer"))}
      {paused
        ? button("Resume", "play", "Go on from where it paused", control("resume"), true)
        : live && button("Pause", "pause", "Pause after the current step", control("pause"))}
      {live && button("Stop", "stop", "End after the current step", control("stop"))}
      {live && button("Cancel", "close", "End at once", () => setOpen("Cancel"))}
      {!live &&
        button("Replay", "save", "Save one HTML file that plays this run back", () =>
          action.run(() => saveReplay(run.id)),
        )}
      {unfinished && button("Resume", "play", "Reopen it, with guidance or new budgets", () => setOpen("Resume"))}
      {run.landable && button("Land", "merge", "Merge its branch", () => setOpen("Land"), true)}
      {Open && <Open run={run} onClose={() => setOpen(undefined)} />}
    </>
  );
}
