import type { RunView, SessionView } from "../protocol";
import { capital, duration } from "./format";
import { tally, tallyText } from "./Items";
import { Section, useNow } from "./parts";
import { type Look, Mark } from "./status";
import { Inline } from "./Text";

const TONES = { supervisor: "gray", worker: "accent", critic: "purple", fixer: "yellow" };

/** The latest iteration's sessions, a lane for each item, on one time axis. `at` fixes the time, for a replay. */
export function Workers({ run, sessions, at }: { run: RunView; sessions: SessionView[]; at?: number }) {
  const cycle = sessions.at(-1)?.cycle;
  const latest = sessions.filter((session) => session.cycle === cycle);
  const working = latest.filter((session) => session.endedAt === undefined).length;
  const ticking = useNow(working && at === undefined ? 1000 : undefined);
  if (latest.length === 0) return null;

  const endOf = (session: SessionView) => session.endedAt ?? Math.max(session.startedAt, at ?? run.endedAt ?? ticking);
  const start = Math.min(...latest.map((session) => session.startedAt));
  const span = Math.max(...latest.map(endOf)) - start || 1;
  const laneOf = ({ item, role }: SessionView) =>
    item ? `${item}. ${run.items[item - 1]?.title ?? ""}` : capital(role);
  const lanes = [...new Set(latest.toSorted((a, b) => (a.item ?? 0) - (b.item ?? 0)).map(laneOf))];
  const roles = [...new Set(latest.map((session) => session.role))];
  return (
    <Section title="Workers" aside={<small>{`Iteration ${cycle}${working ? ` · ${working} at work` : ""}`}</small>}>
      <div class="card lanes">
        {lanes.map((lane) => (
          <div key={lane} class="lane">
            <span class="clip">
              <Inline text={lane} />
            </span>
            <span class="track">
              {latest
                .filter((session) => laneOf(session) === lane)
                .map((session) => (
                  <span
                    key={session.number}
                    data-tone={TONES[session.role]}
                    data-working={session.endedAt === undefined}
                    title={`${capital(session.role)}, ${duration(endOf(session) - session.startedAt)}`}
                    style={{
                      left: `${(100 * (session.startedAt - start)) / span}%`,
                      width: `${(100 * (endOf(session) - session.startedAt)) / span}%`,
                    }}
                  />
                ))}
            </span>
          </div>
        ))}
        <ul class="legend">
          {roles.map((role) => (
            <li key={role} class="role" data-tone={TONES[role]}>
              {role}
            </li>
          ))}
          <li class="end">{duration(span)}</li>
        </ul>
      </div>
    </Section>
  );
}

const lookOf = (green?: boolean): Look =>
  green === undefined ? ["dashed", "gray"] : green ? ["passed", "green"] : ["failed", "red"];

/** What must be green for the goal to pass. */
export function Gates({ run: { items, verify, check, holdout } }: { run: RunView }) {
  const counts = tally(items);
  const scenarios = holdout && (holdout.void ?? `${holdout.total - holdout.failed} of ${holdout.total} passed`);
  const gates: [string, boolean | undefined, string][] = [
    ["Items", counts.done === counts.total || (counts.blocked ? false : undefined), tallyText(counts)],
    [
      "Check",
      check?.passed,
      verify ? `${check ? (check.passed ? "Green" : "Red") : "Not run yet"}: ${verify}` : "None is set",
    ],
    ["Holdout", holdout && !holdout.failed && !holdout.void, scenarios ?? "No result"],
  ];
  return (
    <Section title="Gates">
      <ul class="gates">
        {gates.map(([name, green, text]) => (
          <li key={name} class="card">
            <Mark look={lookOf(green)} />
            <strong>{name}</strong>
            <small>{text}</small>
          </li>
        ))}
      </ul>
    </Section>
  );
}
