import { useMemo } from "preact/hooks";
import { Inline } from "./Text";

const MARKERS = { heading: /^#{1,4} /, point: /^(-|\d+\.) /, quote: /^ *> ?/ };
type Block = { kind: keyof typeof MARKERS | "paragraph"; marker?: string; text: string };

/** The Markdown that the daemon writes: a block a line, except that quoted lines stay together. */
function parse(text: string) {
  const blocks: Block[] = [];
  for (const line of text.split("\n").filter((line) => line.trim())) {
    const kind = (Object.keys(MARKERS) as (keyof typeof MARKERS)[]).find((kind) => MARKERS[kind].test(line));
    const rest = kind ? line.replace(MARKERS[kind], "") : line;
    const last = blocks.at(-1);
    if (kind === "quote" && last?.kind === "quote") last.text += `\n${rest}`;
    else blocks.push({ kind: kind ?? "paragraph", marker: /^\d+\./.exec(line)?.[0], text: rest });
  }
  return blocks;
}

function draw({ kind, marker = "•", text }: Block, key: number) {
  const Element = kind === "heading" ? "h3" : kind === "quote" ? "blockquote" : "p";
  return (
    <Element key={key} class={kind} data-marker={kind === "point" ? marker : undefined}>
      <Inline text={text} />
    </Element>
  );
}

/** A report or a worklog. */
export function Document({ text }: { text: string }) {
  return useMemo(() => <div class="card document">{parse(text).map(draw)}</div>, [text]);
}
