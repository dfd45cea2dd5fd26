import type { Kind } from "../protocol";

export const KINDS: Record<Kind, string> = {
  task: "Task",
  plan: "Plan loop",
  metric: "Metric loop",
  goal: "Goal loop",
};

export const capital = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);
export const count = (n: number, noun: string, many = `${noun}s`) =>
  `${n.toLocaleString("en")} ${n === 1 ? noun : many}`;
export const short = (commit: string) => commit.slice(0, 7);
export const cycleName = (kind: Kind) => (kind === "metric" || kind === "goal" ? "Iteration" : "Cycle");

export const money = (usd: number) => (usd > 0 && usd < 0.005 ? "<$0.01" : `$${usd.toFixed(2)}`);
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;

const plain = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 4,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});
/** A measurement, to four digits or its whole part. */
export function figure(value: number) {
  const size = Math.abs(value);
  return size !== 0 && (size < 1e-4 || size >= 1e10) ? value.toExponential(3) : plain.format(value);
}

export function duration(ms: number) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (seconds < 60) return `${seconds}s`;
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" }).format;
const hour = new Intl.DateTimeFormat(undefined, { timeStyle: "short" }).format;
export const fullTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" }).format;

/** A time of day, with its date unless that is today. */
export const clock = (at: number) => (day(at) === day(Date.now()) ? hour(at) : `${day(at)}, ${hour(at)}`);

export function ago(at: number, now: number) {
  const minutes = Math.floor((now - at) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes}m ago`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)}h ago` : day(at);
}
