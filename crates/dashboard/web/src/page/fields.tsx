// The launcher's fields. Which kind takes which comes from the protocol; the daemon judges the values.
import { useId } from "preact/hooks";
import type { Launch } from "../protocol";

export type Name = Exclude<keyof Launch, "dryRun" | "requestId" | "engine">;
export type Values = Partial<Record<keyof Launch, string | boolean>>;

type Spec = {
  label: string;
  type?: "area" | "code" | "number" | "list" | "flag" | "choice";
  /** Where it goes in the form: under "More options" unless this says otherwise. */
  group?: "work" | "limits";
  example?: string;
  hint?: string;
  /** A flag's default. */
  on?: boolean;
};

export const FIELDS: Record<Name, Spec> = {
  project: { label: "Project", group: "work", example: "A folder's name under a root, or its full path" },
  prompt: {
    label: "Prompt",
    type: "area",
    group: "work",
    example: "What to do, with all the context that the agent needs",
  },
  plan: {
    label: "Plan",
    type: "area",
    group: "work",
    example: "- [ ] Add a CSV writer\n- [ ] Add the export command",
    hint: "One checkbox an item. Leave it empty to use the project's PLAN.md.",
  },
  goal: { label: "Goal", type: "area", group: "work", example: "What to achieve" },
  evalCommand: {
    label: "Evaluation",
    type: "code",
    group: "work",
    example: "python bench.py",
    hint: "Prints METRIC name=number.",
  },
  filesInScope: {
    label: "Files in scope",
    type: "list",
    group: "work",
    example: "src/**",
    hint: "Globs that workers may change, with spaces between.",
  },
  metric: { label: "Metric", type: "code", group: "work", example: "seconds" },
  direction: { label: "Better is", type: "choice", group: "work" },
  verify: {
    label: "Check",
    type: "code",
    group: "work",
    example: "npm test",
    hint: "The daemon runs this itself. Nothing passes unless it exits 0.",
  },

  threshold: { label: "Threshold", type: "number", group: "limits", example: "none" },
  maxCycles: { label: "Cycles", type: "number", group: "limits", example: "items × tries" },
  taskRetries: { label: "Tries an item", type: "number", group: "limits", example: "3" },
  maxIterations: { label: "Iterations", type: "number", group: "limits", example: "default" },
  maxWorkers: { label: "Workers", type: "number", group: "limits", example: "4" },
  maxCostUsd: { label: "Cost, in $", type: "number", group: "limits", example: "no limit" },
  maxMinutes: { label: "Minutes", type: "number", group: "limits", example: "no limit" },
  stopAt: { label: "Stop at", group: "limits", example: "HH:MM" },
  quotaReserve: { label: "Quota to leave, in %", type: "number", group: "limits", example: "0" },
  polish: { label: "Polish", type: "flag", group: "limits", hint: "Spend leftover cycles on improvements." },

  title: { label: "Title" },
  planFile: { label: "Plan file", type: "code", example: "PLAN.md" },
  goalFile: { label: "Goal file", type: "code", example: "GOAL.md" },
  branch: { label: "Branch", type: "code" },
  model: { label: "Model" },
  effort: { label: "Effort" },
  workerModel: { label: "Workers' model" },
  criticEngine: { label: "Critic's engine" },
  criticModel: { label: "Critic's model" },
  maxConsecutiveFailures: { label: "Failed iterations in a row", type: "number", example: "3" },
  supervisorTimeoutSec: { label: "Supervisor's time, in seconds", type: "number", example: "300" },
  protect: { label: "Protected files", type: "list", example: "tests/**" },
  holdout: { label: "Holdout folder", type: "code" },
  guidelines: { label: "Guidelines", type: "area", example: "The rules that the critic judges by" },
  context: { label: "Context", type: "area", example: "Background for the supervisor and the workers" },
  createProject: { label: "Create the project", type: "flag", hint: "Start a new repository." },
  research: { label: "Research", type: "flag", hint: "Write a sourced document, with web search." },
  inPlace: { label: "Work in place", type: "flag", hint: "Edit the folder itself, with no undo." },
  autoCheckpoint: {
    label: "Checkpoints",
    type: "flag",
    on: true,
    hint: "Commit after each item. Only work in place can do without.",
  },
};

/** The request that `values` stand for, with only `names`, and without what was left empty. */
export function requestOf(values: Values, names: (keyof Launch)[]): Launch {
  const entries = names.flatMap((name): [string, unknown][] => {
    const value = values[name];
    const { type, on = false } = FIELDS[name as Name] ?? {};
    if (typeof value !== "string") return value === undefined || value === on ? [] : [[name, value]];
    if (!value.trim()) return [];
    // What is not a number goes as text, for the daemon to refuse by name: NaN would travel as "no limit".
    if (type === "number") return [[name, Number.isFinite(Number(value)) ? Number(value) : value]];
    if (type === "list") return [[name, value.match(/"[^"]+"|\S+/g)?.map((glob) => glob.replace(/^"(.*)"$/, "$1"))]];
    return [[name, type === "area" ? value : value.trim()]];
  });
  return Object.fromEntries(entries);
}

/** The daemon names arguments, where a form has labels. A plain word in backticks may be a value, and stays. */
export function labelled(text: string) {
  return text.replace(/([Pp]ass )?`(\w+)`/g, (whole, verb: string | undefined, name: string, at: number) => {
    if (!Object.hasOwn(FIELDS, name) || !(verb || at === 0 || /[A-Z]/.test(name))) return whole;
    return `${verb?.replace("Pass", "Set").replace("pass", "set") ?? ""}**${FIELDS[name as Name].label}**`;
  });
}

type Props = Partial<Spec> & { name: Name; values: Values; onChange: (values: Values) => void; required?: boolean };

export function Field({ name, values, onChange, required, ...override }: Props) {
  const { label, type, example, hint, on } = { ...FIELDS[name], ...override };
  const id = useId();
  const set = (value: string | boolean) => onChange({ ...values, [name]: value });
  const described = { id, "aria-describedby": hint && `${id}-hint` };
  const control = {
    ...described,
    required,
    placeholder: example,
    value: String(values[name] ?? ""),
    onInput: (event: { currentTarget: { value: string } }) => set(event.currentTarget.value),
  };
  return (
    <div class={`field field-${name}`} data-type={type}>
      {type === "flag" && (
        <input
          {...described}
          type="checkbox"
          checked={Boolean(values[name] ?? on)}
          onChange={(event) => set(event.currentTarget.checked)}
        />
      )}
      <label for={id}>{label}</label>
      {type === "area" && <textarea {...control} rows={5} />}
      {type === "choice" && (
        <select {...control}>
          <option value="lower">Lower</option>
          <option value="higher">Higher</option>
        </select>
      )}
      {type !== "area" && type !== "choice" && type !== "flag" && (
        <input {...control} list={name === "project" ? "projects" : undefined} autocomplete="off" spellcheck={false} />
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}
