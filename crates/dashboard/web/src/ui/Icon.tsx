const RING = "M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0";

const PATHS = {
  logo: "M14 8a6 6 0 1 1-3.5-5.45M5.5 7.5 8 10l6-6.5",
  ring: RING,
  dashed:
    "M6.4 2.2a6 6 0 0 1 3.2 0M12.2 3.8a6 6 0 0 1 1.6 2.6M13.8 9.6a6 6 0 0 1-1.6 2.6M9.6 13.8a6 6 0 0 1-3.2 0M3.8 12.2a6 6 0 0 1-1.6-2.6M2.2 6.4a6 6 0 0 1 1.6-2.6",
  spinner: "M14 8A6 6 0 1 1 8 2M8 7a1 1 0 1 0 0 2 1 1 0 0 0 0-2",
  clock: `${RING}M8 5v3l2 1.5`,
  paused: `${RING}M6.5 6v4M9.5 6v4`,
  passed: `${RING}M5.5 8.2l1.8 1.8 3.2-3.7`,
  half: `${RING}M8 5v6a3 3 0 0 0 0-6M9.3 6v4`,
  stopped: `${RING}M6.5 6.5h3v3h-3z`,
  ceiling: `${RING}M5.8 5.5h4.4M6 10l2-2 2 2`,
  barred: `${RING}M5.5 8h5`,
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  slashed: `${RING}M4 12l8-8`,
  question: `${RING}M6.4 6.5A1.6 1.6 0 1 1 8 8.2v.4M8 11h.01`,
  info: `${RING}M8 7.5V11M8 5.2h.01`,
  warning: "M8 2.5 14 13H2zM8 6.8v2.4M8 11.2h.01",
  check: "M3.5 8.5l3 3 6-7",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  right: "M6 4l4 4-4 4",
  down: "M8 3v10M4 9l4 4 4-4",
  home: "M2.5 2.5h4.5v4.5H2.5zM9.5 2.5H14v4.5H9.5zM2.5 9.5h4.5V14H2.5zM9.5 9.5H14V14H9.5z",
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14",
  history: "M2.3 9.5A6 6 0 1 0 3 4.8M2.5 2v3.2h3.2M8 5v3l2 1.5",
  queue: "M8 2 2 5l6 3 6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  message: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
  pulse: "M1.5 8h3l2-5 3 10 2-5h3",
  plug: "M6 2v3M10 2v3M4 5h8v2.5a4 4 0 0 1-8 0zM8 11.5V14",
  bell: "M3 11.5l1-2V6.5a4 4 0 0 1 8 0v3l1 2zM6.8 13.8h2.4",
  commit: "M10.5 8a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0M1.5 8h4M10.5 8h4",
  merge:
    "M4.5 5.5V14M6.2 3.8a1.7 1.7 0 1 1-3.4 0 1.7 1.7 0 0 1 3.4 0M4.5 5.5c0 3 2.5 4 5.5 4M13.5 9.5a1.7 1.7 0 1 1-3.4 0 1.7 1.7 0 0 1 3.4 0",
  terminal: "M3 4.5 6.5 8 3 11.5M8.5 12H13",
  edit: "M2.5 13.5l.7-3 7.8-7.8 2.3 2.3-7.8 7.8z",
  search: "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M10.5 10.5l3 3",
  copy: "M5.5 5.5h8v8h-8zM3 10.5h-.5v-8h8V3",
  save: "M8 2.5v8M5 7.5l3 3 3-3M2.5 13.5h11",
  play: "M4.5 3v10l8-5z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  stop: "M4 4h8v8H4z",
  shield: "M8 2 3 4v4c0 3 2 5 5 6 3-1 5-3 5-6V4z",
};

export type IconName = keyof typeof PATHS;
export type Tone = "accent" | "green" | "yellow" | "red" | "purple" | "gray";

export function Icon({ name, tone }: { name: IconName; tone?: Tone }) {
  return (
    <svg class={`icon icon-${name}`} data-tone={tone} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
