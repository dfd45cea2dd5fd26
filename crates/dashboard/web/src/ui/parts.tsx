import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ago, duration, fullTime } from "./format";
import { Icon, type IconName, type Tone } from "./Icon";

type Parent = { children?: ComponentChildren };

export function Section({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }) {
  return (
    <section class="section" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Empty({ icon, title, children }: Parent & { icon: IconName; title: string }) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Callout({ tone, icon, children }: Parent & { tone: Tone; icon: IconName }) {
  return (
    <div class="callout" data-tone={tone}>
      <Icon name={icon} />
      <div>{children}</div>
    </div>
  );
}

export function Tabs<T extends string>(props: {
  label: string;
  options: [T, string][];
  value: T;
  onChange: (value: T) => void;
  look?: "tabs" | "segments";
}) {
  return (
    <fieldset class={props.look ?? "tabs"} aria-label={props.label}>
      {props.options.map(([value, label]) => (
        <button key={value} type="button" aria-pressed={value === props.value} onClick={() => props.onChange(value)}>
          {label}
        </button>
      ))}
    </fieldset>
  );
}

/** The time, read again every `ms` unless that is missing. */
export function useNow(ms?: number) {
  const [, tick] = useState(0);
  useEffect(() => {
    if (!ms) return;
    const timer = setInterval(() => document.hidden || tick(Date.now()), ms);
    return () => clearInterval(timer);
  }, [ms]);
  return Date.now();
}

export function Ago({ at }: { at: number }) {
  return <time title={fullTime(at)}>{ago(at, useNow(30_000))}</time>;
}

export function Elapsed({ from, to }: { from: number; to?: number }) {
  const now = useNow(to === undefined ? 1000 : undefined);
  return <>{duration(to === undefined ? Math.max(1000, now - from) : to - from)}</>;
}
