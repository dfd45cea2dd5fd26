import type { ComponentChildren } from "preact";
import type { CheckResult, Diffstat, HoldoutResult, Status } from "../protocol";
import { capital, count } from "./format";
import { Icon, type IconName, type Tone } from "./Icon";

export type Look = [IconName, Tone];

/** Every status differs from the others in shape, so that none relies on colour. */
export const STATUSES: Record<Status, Look> = {
  queued: ["dashed", "gray"],
  running: ["spinner", "accent"],
  waiting: ["clock", "yellow"],
  paused: ["paused", "yellow"],
  done: ["check", "green"],
  passed: ["passed", "green"],
  partial: ["half", "yellow"],
  incomplete: ["stopped", "purple"],
  maxed: ["ceiling", "purple"],
  stuck: ["barred", "red"],
  failed: ["failed", "red"],
  cancelled: ["slashed", "gray"],
};

export const isLive = (status: Status) => ["queued", "running", "waiting", "paused"].includes(status);

export const Mark = ({ look: [name, tone] }: { look: Look }) => <Icon name={name} tone={tone} />;

export function Tag({ tone = "gray", icon, children }: { tone?: Tone; icon?: IconName; children: ComponentChildren }) {
  return (
    <span class="tag" data-tone={tone}>
      {icon && <Icon name={icon} />}
      {children}
    </span>
  );
}

export function StatusTag({ status }: { status: Status }) {
  const [icon, tone] = STATUSES[status];
  return (
    <span class="tag status" data-tone={tone} role="status">
      <Icon name={icon} />
      {capital(status)}
    </span>
  );
}

export function CheckTag({ check }: { check: CheckResult }) {
  const failure = check.timedOut ? "timed out" : "failed";
  return (
    <Tag tone={check.passed ? "green" : "red"} icon={check.passed ? "check" : "close"}>
      Check {check.passed ? "passed" : failure}
    </Tag>
  );
}

export function HoldoutTag({ holdout }: { holdout: HoldoutResult }) {
  return (
    <Tag tone={holdout.failed || holdout.void ? "red" : "green"} icon="shield">
      Holdout {holdout.void ? "void" : `${holdout.total - holdout.failed} of ${holdout.total}`}
    </Tag>
  );
}

export function Lines({ stat }: { stat: Omit<Diffstat, "files"> & { files?: number } }) {
  return (
    <span class="lines">
      {stat.files !== undefined && <span>{count(stat.files, "file")}</span>}
      <span data-tone="green">+{stat.added}</span>
      <span data-tone="red">−{stat.removed}</span>
    </span>
  );
}

export function Progress({ total, done, blocked }: { total: number; done: number; blocked: number }) {
  return (
    <span class="progress" aria-hidden="true">
      <span data-tone="green" style={{ width: `${(100 * done) / total}%` }} />
      <span data-tone="red" style={{ width: `${(100 * blocked) / total}%` }} />
    </span>
  );
}
