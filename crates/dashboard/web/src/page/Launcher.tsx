import { useEffect, useState } from "preact/hooks";
import {
  ARGUMENTS,
  type DryRun,
  type EngineStatus,
  type Kind,
  type Launch,
  REQUIRED,
  type StateView,
} from "../protocol";
import { count, KINDS } from "../ui/format";
import { Icon } from "../ui/Icon";
import { Items } from "../ui/Items";
import { Callout, Section, Tabs } from "../ui/parts";
import { Inline } from "../ui/Text";
import { post } from "./api";
import { FIELDS, Field, labelled, type Name, requestOf, type Values } from "./fields";
import { submitting, Trouble } from "./forms";
import { type Loaded, useAction, useSettled } from "./live";
import { engineState, readyFirst } from "./Rail";
import { go, params, runUrl, setParams } from "./router";
import { View } from "./View";

const ROUTES = { task: "dispatch", plan: "loop", metric: "metric", goal: "goal" } as const;

const ABOUT: Record<Kind, string> = {
  task: "One agent, one prompt, on a branch of its own.",
  plan: "Works through a plan, an item at a time. A fresh critic judges every try.",
  metric: "Tries one change at a time, measures it, and keeps only real gains.",
  goal: "A supervisor splits an end state among parallel workers, until every gate is green.",
};

const GOAL_HINT = "Its checkboxes are the items. Leave it empty to use the project's GOAL.md.";

function Engines({
  engines,
  value,
  onChange,
}: {
  engines: EngineStatus[];
  value?: string;
  onChange: (name: string) => void;
}) {
  return (
    <fieldset class="engines">
      <legend>Engine</legend>
      {readyFirst(engines).map((engine) => (
        <label key={engine.name} class="card">
          <input
            type="radio"
            name="engine"
            disabled={!engine.ready}
            checked={engine.name === value}
            onChange={() => onChange(engine.name)}
          />
          <strong>{engine.name}</strong>
          <small title={engine.remedy}>
            <Inline text={engine.problem ?? [engine.version, engineState(engine)[1]].filter(Boolean).join(" · ")} />
          </small>
        </label>
      ))}
    </fieldset>
  );
}

/** What the launch would do, from a dry run once typing rests. */
function useDryRun(kind: Kind, request: Launch) {
  const complete = REQUIRED[kind].every((name) => name in request);
  const asked = useSettled(complete ? JSON.stringify([kind, request]) : "", 350);
  const [loaded, setLoaded] = useState<Loaded<DryRun>>({});
  useEffect(() => {
    if (!asked) return setLoaded({});
    const [kind, request]: [Kind, Launch] = JSON.parse(asked);
    let current = true;
    post(ROUTES[kind], { ...request, dryRun: true }).then(
      (data) => current && setLoaded({ data: data as DryRun }),
      (problem) => current && setLoaded({ problem }),
    );
    return () => {
      current = false;
    };
  }, [asked]);
  return loaded;
}

function Preview({ dry, onVerify }: { dry: DryRun; onVerify: (command: string) => void }) {
  const { suggestedVerify } = dry;
  const facts = [
    dry.maxCycles && `At most ${count(dry.maxCycles, dry.kind === "plan" ? "cycle" : "iteration")}.`,
    dry.setup && `Setup: \`${dry.setup}\``,
    dry.verify && `Check: \`${dry.verify}\``,
    ...dry.notes.map(labelled),
  ];
  return (
    <>
      {dry.problems.map((problem) => (
        <Callout key={problem} tone="red" icon="warning">
          <Inline text={labelled(problem)} />
        </Callout>
      ))}
      {dry.problems.length === 0 && (
        <Callout tone="green" icon="passed">
          Ready: <strong>{dry.title}</strong>
        </Callout>
      )}
      {dry.items.length > 0 && <Items items={dry.items} />}
      {facts.map(
        (fact) =>
          fact && (
            <p key={fact} class="note">
              <Inline text={fact} />
            </p>
          ),
      )}
      {suggestedVerify && !dry.verify && (
        <button type="button" class="button" onClick={() => onVerify(suggestedVerify)}>
          Check with <code>{suggestedVerify}</code>
        </button>
      )}
    </>
  );
}

/** What was typed outlives a look at another view. */
let draft: Values = { direction: "lower" };

export function Launcher({ state }: { state: StateView }) {
  const kind = (Object.keys(KINDS) as Kind[]).find((kind) => kind === params().kind) ?? "plan";
  const [values, setValues] = useState(draft);
  const { busy, problem, run, dismiss } = useAction();
  function change(next: Values) {
    draft = next;
    dismiss();
    setValues(next);
  }
  const engine = (values.engine as string | undefined) ?? state.defaultEngine;
  const request = requestOf({ ...values, engine }, ARGUMENTS[kind]);
  const preview = useDryRun(kind, request);

  async function launch() {
    const launched = await post(ROUTES[kind], request);
    draft = { direction: "lower", project: values.project };
    if ("id" in launched) go(runUrl(launched.id));
  }

  const fields = (group?: string) => (
    <div class={`fields ${group ?? "rest"}`}>
      {(Object.keys(FIELDS) as Name[])
        .filter((name) => ARGUMENTS[kind].includes(name) && FIELDS[name].group === group)
        .map((name) => (
          <Field
            key={name}
            {...{ name, values }}
            {...(name === "goal" && kind === "goal" && { hint: GOAL_HINT })}
            required={REQUIRED[kind].includes(name)}
            onChange={change}
          />
        ))}
    </div>
  );
  const missing = REQUIRED[kind]
    .filter((name) => !(name in request))
    .map((name) => FIELDS[name as Name].label.toLowerCase());
  return (
    <View title="New run">
      <form class="launcher" onSubmit={submitting(() => run(launch))}>
        <div class="stack">
          <div class="kinds">
            <Tabs
              look="segments"
              label="Kind"
              options={Object.entries(KINDS)}
              value={kind}
              onChange={(kind) => {
                dismiss();
                setParams({ kind });
              }}
            />
            <p class="muted">{ABOUT[kind]}</p>
          </div>
          {fields("work")}
          <datalist id="projects">
            {state.status.projects.map((name) => (
              <option key={name} value={name} />
            ))}
          </datalist>
          <Engines engines={state.status.engines} value={engine} onChange={(engine) => change({ ...values, engine })} />
          <Section title="Budgets">{fields("limits")}</Section>
          <details>
            <summary>More options</summary>
            {fields()}
          </details>
        </div>
        <div class="preview">
          <Section title="Preview">
            {preview.data && !problem && (
              <Preview dry={preview.data} onVerify={(verify) => change({ ...values, verify })} />
            )}
            {missing.length > 0 && (
              <p class="card quiet">
                Fill in the {new Intl.ListFormat("en").format(missing)} to see what this run would do.
              </p>
            )}
            <Trouble problem={problem ?? preview.problem} />
            <button type="submit" class="button primary" aria-disabled={busy}>
              <Icon name={busy ? "spinner" : "play"} />
              Start {KINDS[kind].toLowerCase()}
            </button>
          </Section>
        </div>
      </form>
    </View>
  );
}
