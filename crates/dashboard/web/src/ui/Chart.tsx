import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Cycle, LoopStatus } from "../protocol";
import { figure } from "./format";

const HEIGHT = 230;
const MARGIN = { top: 12, right: 16, bottom: 26 };

/** The multiples of a round step between `low` and `high`, about `wanted` of them. */
function ticks(low: number, high: number, wanted: number, least = 0) {
  const rough = (high - low) / wanted;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(least, unit * ([1, 2, 5].find((n) => n * unit >= rough) ?? 10));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step + 0);
}

export function gain({ best, baseline }: LoopStatus) {
  if (best === undefined || !baseline || best === baseline) return undefined;
  const percent = (100 * (best - baseline)) / Math.abs(baseline);
  return `${percent > 0 ? "+" : "−"}${Math.abs(percent).toFixed(1)}%`;
}

export function MetricFigures({ status }: { status: LoopStatus }) {
  const figures: [string, number | undefined, string?][] = [
    ["Best", status.best, gain(status)],
    ["Baseline", status.baseline],
    ["Threshold", status.threshold],
    ["Noise (σ)", status.noise],
  ];
  return (
    <dl class="figures">
      {figures.map(
        ([name, value, change]) =>
          value !== undefined && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>
                {figure(value)} {change && <small data-tone="green">{change}</small>}
              </dd>
            </div>
          ),
      )}
    </dl>
  );
}

function Plot({ status, cycles, width }: { status: LoopStatus; cycles: Cycle[]; width: number }) {
  const noise = status.noise ?? 0;
  const measured = cycles.flatMap((cycle) => (cycle.value === undefined ? [] : [{ ...cycle, value: cycle.value }]));
  const kept = measured.filter((cycle) => cycle.outcome === "accepted" || cycle.outcome === "baseline");
  const guides = (["baseline", "threshold"] as const).flatMap((name) => {
    const value = status[name];
    return value === undefined ? [] : [{ name, value }];
  });
  const values = [...measured, ...guides].map((point) => point.value);
  const [least, most] = [Math.min(...values) - noise, Math.max(...values) + noise];
  const pad = (most - least || Math.abs(most) || 1) * 0.1;
  const [low, high] = [least - pad, most + pad];
  const last = Math.max(4, ...cycles.map((cycle) => cycle.number));

  const levels = ticks(low, high, 5);
  const left = 20 + 7 * Math.max(...levels.map((level) => figure(level).length));
  const x = (number: number) => left + (number / last) * (width - left - MARGIN.right);
  const y = (value: number) => MARGIN.top + ((high - value) / (high - low)) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  const end = cycles.at(-1)?.number ?? 0;
  const steps = kept.map((cycle, i) => ({ ...cycle, until: kept[i + 1]?.number ?? end }));
  const best = steps.map((step, i) => `${i ? "L" : "M"}${x(step.number)} ${y(step.value)}H${x(step.until)}`).join("");

  return (
    <svg width={width} height={HEIGHT} role="img" aria-label={`${status.metric} by iteration`}>
      {levels.map((level) => (
        <g key={level}>
          <line class="grid" x1={left} x2={x(last)} y1={y(level)} y2={y(level)} />
          <text x={left - 12} y={y(level) + 4} text-anchor="end">
            {figure(level)}
          </text>
        </g>
      ))}
      {ticks(0, last, width / 60, 1).map((number) => (
        <text key={number} x={x(number)} y={HEIGHT - 6} text-anchor="middle">
          {number}
        </text>
      ))}
      {steps.map(({ number, until, value }) => (
        <path
          key={number}
          class="noise"
          d={`M${x(number)} ${y(value + noise)}H${x(until)}V${y(value - noise)}H${x(number)}z`}
        />
      ))}
      {guides.map(({ name, value }) => (
        <line key={name} class={name} x1={left} x2={x(last)} y1={y(value)} y2={y(value)} />
      ))}
      <path class="best" d={best} />
      {cycles.map((cycle) => {
        const title = (
          <title>{`${cycle.number}. ${cycle.title}: ${cycle.value === undefined ? "not measured" : figure(cycle.value)}`}</title>
        );
        if (cycle.value === undefined) {
          return (
            <path key={cycle.number} class="unmeasured" d={`M${x(cycle.number) - 3} ${y(low) - 7}l6 6m0-6l-6 6`}>
              {title}
            </path>
          );
        }
        const look = cycle.outcome === "accepted" ? "kept" : cycle.outcome === "baseline" ? "start" : "discarded";
        return (
          <circle key={cycle.number} class={look} cx={x(cycle.number)} cy={y(cycle.value)} r={last > 100 ? 2.5 : 4}>
            {title}
          </circle>
        );
      })}
    </svg>
  );
}

export function Chart({ status, cycles }: { status: LoopStatus; cycles: Cycle[] }) {
  const box = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  const legend = {
    kept: true,
    discarded: true,
    unmeasured: cycles.some((cycle) => cycle.value === undefined),
    noise: Boolean(status.noise),
    baseline: true,
    threshold: status.threshold !== undefined,
  };
  const ready = cycles.some((cycle) => cycle.value !== undefined);
  return (
    <div class="card chart" data-ready={ready}>
      <MetricFigures status={status} />
      <div class="plot" ref={box}>
        {ready ? (
          width > 0 && <Plot status={status} cycles={cycles} width={width} />
        ) : (
          <p>The chart starts with the baseline’s measurement.</p>
        )}
      </div>
      <ul class="legend">
        {Object.entries(legend).map(
          ([name, shown]) =>
            shown && (
              <li key={name} class={name}>
                {name}
              </li>
            ),
        )}
      </ul>
    </div>
  );
}
