import { useState } from "preact/hooks";

/** Code spans, bold and headings. Never links, images or markup: this text comes from agents. */
export function Inline({ text }: { text: string }) {
  const pieces = text.split(/(`[^`\n]{1,300}`|\*\*[^*\n]{1,300}\*\*|^#{1,4} .*$)/m);
  return (
    <>
      {pieces.map((piece, i) => {
        if (i % 2 === 0) return piece;
        if (piece.startsWith("`")) return <code key={i}>{piece.slice(1, -1)}</code>;
        return <strong key={i}>{piece.startsWith("#") ? piece.replace(/^#+ /, "") : piece.slice(2, -2)}</strong>;
      })}
    </>
  );
}

const WIDEST = 240;
const MORE_LINES = 2000;

/** Where the first `lines` lines end, with a very long line counting as several. */
function cut(text: string, lines: number) {
  const front = text.slice(0, lines * WIDEST);
  return front.split("\n", lines).join("\n").length;
}

/** Text of any size. It shows `lines` lines at first, and more on request. */
export function Text({ text, lines = 12, mono }: { text: string; lines?: number; mono?: boolean }) {
  const [most, setMost] = useState(lines);
  const whole = text.trimEnd();
  // A button that hides a line or two is worse than those lines.
  const end = cut(whole, most + 2) === whole.length ? whole.length : cut(whole, most);
  const shown = whole.slice(0, end) + (end < whole.length && whole[end] !== "\n" ? "…" : "");
  return (
    <div class={mono ? "text mono" : "text"}>
      {mono ? shown : <Inline text={shown} />}
      {end < whole.length && (
        <button type="button" class="link more" onClick={() => setMost(most + MORE_LINES)}>
          Show more
        </button>
      )}
    </div>
  );
}
