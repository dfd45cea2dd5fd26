import { useMemo, useState } from "preact/hooks";
import { count } from "./format";
import { Icon } from "./Icon";
import { Empty } from "./parts";
import { Lines, Tag } from "./status";
import { Text } from "./Text";

type Line = { kind: "added" | "removed" | "same" | "hunk"; text: string; before?: number; after?: number };
type File = { path: string; mark?: string; added: number; removed: number; lines: Line[] };

const MARKS = { "new file": "new", "deleted file": "deleted", "Binary files": "binary", "rename from": "renamed" };

/** Reads git's unified format, which may stop anywhere. What comes before the first file is the preamble. */
function parse(text: string) {
  const files: File[] = [];
  let preamble = "";
  let [before, after] = [0, 0];
  for (const line of text.split("\n")) {
    const file = files.at(-1);
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (line.startsWith("diff --git ")) {
      // Split at the middle where both names are the same, as a name may itself hold " b/".
      const names = /^diff --git "?a\/(.*?)"? "?b\/(\1)"?$/.exec(line) ?? /^(.*) "?b\/(.*?)"?$/.exec(line);
      files.push({ path: names?.[2] ?? line.slice(11), added: 0, removed: 0, lines: [] });
    } else if (!file) {
      preamble += `${line}\n`;
    } else if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      file.lines.push({ kind: "hunk", text: line });
    } else if (file.lines.length === 0) {
      file.mark = Object.entries(MARKS).find(([start]) => line.startsWith(start))?.[1] ?? file.mark;
    } else if (line.startsWith("+")) {
      file.added++;
      file.lines.push({ kind: "added", text: line.slice(1), after: after++ });
    } else if (line.startsWith("-")) {
      file.removed++;
      file.lines.push({ kind: "removed", text: line.slice(1), before: before++ });
    } else if (line.startsWith(" ")) {
      file.lines.push({ kind: "same", text: line.slice(1), before: before++, after: after++ });
    } else if (line) {
      file.lines.push({ kind: "hunk", text: line });
    }
  }
  return { preamble: preamble.trim(), files };
}

const LINES_AT_ONCE = 400;
const FILES_AT_ONCE = 100;
const FILES_OPEN = 12;
const LINE_CHARS = 2000;

function FileDiff({ file, openAtFirst }: { file: File; openAtFirst: boolean }) {
  const [open, setOpen] = useState(openAtFirst);
  const [most, setMost] = useState(LINES_AT_ONCE);
  return (
    <div class="card file">
      <button type="button" aria-expanded={open} onClick={() => setOpen(!open)}>
        <Icon name="right" />
        <span class="mono grow">{file.path}</span>
        {file.mark && <Tag>{file.mark}</Tag>}
        <Lines stat={file} />
      </button>
      {open &&
        file.lines.slice(0, most).map((line, i) => (
          <div key={i} class={`line ${line.kind}`} data-before={line.before} data-after={line.after}>
            <span>{line.text.length > LINE_CHARS ? `${line.text.slice(0, LINE_CHARS)}…` : line.text}</span>
          </div>
        ))}
      {open && file.lines.length > most && (
        <button type="button" class="link wide" onClick={() => setMost(most + 5 * LINES_AT_ONCE)}>
          Show more ({count(file.lines.length - most, "line")})
        </button>
      )}
    </div>
  );
}

export function Diff({ text }: { text: string }) {
  const { preamble, files } = useMemo(() => parse(text), [text]);
  const [most, setMost] = useState(FILES_AT_ONCE);
  if (files.length === 0) {
    return (
      <Empty icon="commit" title="No changes to show">
        <Text text={preamble || "Changes appear here with the first checkpoint."} />
      </Empty>
    );
  }
  return (
    <div class="diff">
      {files.slice(0, most).map((file, i) => (
        <FileDiff key={`${i} ${file.path}`} file={file} openAtFirst={i < FILES_OPEN} />
      ))}
      {files.length > most && (
        <button type="button" class="link wide" onClick={() => setMost(most + 5 * FILES_AT_ONCE)}>
          Show more ({count(files.length - most, "file")})
        </button>
      )}
    </div>
  );
}
