/**
 * Each palette: background, text, accent, green, yellow, red, purple.
 * Solarized's green and Nord's red are not their own, which pass for yellow and purple once made legible.
 */
const PALETTES = {
  Light: "#ffffff #1c1e26 #5058d6 #16824a #a86500 #d1303c #8a44d1",
  Dark: "#131418 #e8e9ee #8b93ff #4cc38a #e9b44c #f2707a #c08cf5",
  "GitHub Light": "#ffffff #1f2328 #0969da #1a7f37 #9a6700 #cf222e #8250df",
  "GitHub Dark": "#0d1117 #e6edf3 #4493f8 #3fb950 #d29922 #f85149 #ab7df8",
  "One Light": "#fafafa #383a42 #4078f2 #50a14f #c18401 #e45649 #a626a4",
  "One Dark": "#282c34 #d7dae0 #61afef #98c379 #e5c07b #e06c75 #c678dd",
  "Solarized Light": "#fdf6e3 #073642 #268bd2 #3f9b3f #b58900 #dc322f #6c71c4",
  "Solarized Dark": "#002b36 #eee8d5 #268bd2 #4fb05a #b58900 #dc322f #6c71c4",
  "Catppuccin Latte": "#eff1f5 #4c4f69 #1e66f5 #40a02b #df8e1d #d20f39 #8839ef",
  "Catppuccin Mocha": "#1e1e2e #cdd6f4 #89b4fa #a6e3a1 #f9e2af #f38ba8 #cba6f7",
  Dracula: "#282a36 #f8f8f2 #bd93f9 #50fa7b #ffb86c #ff5555 #ff79c6",
  Gruvbox: "#282828 #ebdbb2 #83a598 #b8bb26 #fabd2f #fb4934 #d3869b",
  Monokai: "#272822 #f8f8f2 #66d9ef #a6e22e #fd971f #f92672 #ae81ff",
  Nord: "#2e3440 #eceff4 #88c0d0 #a3be8c #ebcb8b #f4626c #b48ead",
  "Tokyo Night": "#1a1b26 #c0caf5 #7aa2f7 #9ece6a #e0af68 #f7768e #bb9af7",
};

export type Theme = keyof typeof PALETTES;
export const THEMES = Object.keys(PALETTES) as Theme[];

type Rgb = number[];
const WHITE = [255, 255, 255];
const BLACK = [0, 0, 0];
/** WCAG AA asks 4.5 of small text; the rest covers rounding. */
const CONTRAST = 4.6;

const parse = (hex: string): Rgb => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
const mix = (from: Rgb, to: Rgb, share: number): Rgb => from.map((part, i) => part + ((to[i] ?? 0) - part) * share);

function luminance(color: Rgb) {
  const [r = 0, g = 0, b = 0] = color.map((c) => (c <= 10 ? c / 3294.6 : ((c / 255 + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}

/** Editor palettes are made for syntax, and several are too faint for small text: this nudges a colour until it reads. */
function legible(color: Rgb, surfaces: Rgb[], toward: Rgb) {
  for (let share = 0; share < 1; share += 0.02) {
    const tried = mix(color, toward, share);
    const ratios = surfaces.map((surface) => luminance(tried) / luminance(surface));
    if (ratios.every((ratio) => Math.max(ratio, 1 / ratio) >= CONTRAST)) return tried;
  }
  return toward;
}

export function applyTheme(theme: Theme) {
  const [bg = WHITE, text = BLACK, ...hues] = PALETTES[theme].split(" ").map(parse);
  const dark = luminance(bg) < luminance(text);
  const hover = mix(bg, text, 0.075);
  const colors: Record<string, Rgb> = {
    bg,
    text,
    hover,
    rail: dark ? mix(bg, BLACK, 0.28) : mix(bg, text, 0.03),
    card: dark ? mix(bg, text, 0.028) : bg,
    sunken: dark ? mix(bg, BLACK, 0.2) : mix(bg, text, 0.03),
    line: mix(bg, text, dark ? 0.11 : 0.1),
    edge: mix(bg, text, 0.2),
  };
  const far = dark ? WHITE : BLACK;
  const surfaces = [bg, hover];
  for (const [i, name] of ["accent", "green", "yellow", "red", "purple"].entries()) {
    const hue = hues[i] ?? text;
    const tint = mix(bg, hue, dark ? 0.11 : 0.085);
    colors[`${name}-tint`] = tint;
    colors[name] = legible(hue, [bg, hover, tint], far);
    surfaces.push(tint);
  }
  colors.muted = legible(mix(text, bg, 0.42), surfaces, far);

  const { style } = document.documentElement;
  style.colorScheme = dark ? "dark" : "light";
  for (const [name, color] of Object.entries(colors)) {
    style.setProperty(`--${name}`, `rgb(${color.map(Math.round).join(" ")})`);
  }
}

/** Applies `chosen()`, or the system's scheme while that gives nothing. Returns a function that does so again. */
export function followTheme(chosen: () => Theme | undefined = () => undefined) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => applyTheme(chosen() ?? (system.matches ? "Dark" : "Light"));
  system.addEventListener("change", apply);
  apply();
  return apply;
}
