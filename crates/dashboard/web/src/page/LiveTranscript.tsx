import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { ReadTranscript, SessionView, TranscriptPage } from "../protocol";
import { Transcript } from "../ui/Transcript";
import { get, type Problem } from "./api";
import { ReadTrouble } from "./forms";
import { serially, useChanges } from "./live";

/** While following the end, more entries than this are let go. */
const HELD = 20_000;
/** Nobody reads a flood, so after a batch of this many entries the next one waits a little. */
const FLOOD = { entries: 10, restMs: 100 };

/** The stretch of a transcript that has been read. It grows at either end, one request at a time. */
class Reader {
  page: TranscriptPage = { entries: [], start: 0, end: 0, size: 0 };
  first = 0;
  problem?: Problem;
  following = true;
  private wanted = new Set<"earlier" | "later">();

  constructor(
    private read: (at: Omit<ReadTranscript, "session">) => Promise<TranscriptPage>,
    private changed: () => void,
  ) {}

  want(side: "earlier" | "later") {
    this.wanted.add(side);
    this.pump();
  }

  private pump = serially(async () => {
    const before = this.page;
    try {
      if (this.wanted.delete("earlier") && this.page.start > 0) await this.earlier();
      if (this.wanted.delete("later")) await this.later();
      this.problem = undefined;
    } catch (problem) {
      this.problem = problem as Problem;
    }
    this.changed();
    const flooded =
      this.following && before.end > 0 && this.page.entries.length - before.entries.length >= FLOOD.entries;
    if (flooded) await new Promise((resolve) => setTimeout(resolve, FLOOD.restMs));
  });

  private async earlier() {
    const { entries, start } = await this.read({ before: this.page.start });
    this.first -= entries.length;
    this.page = { ...this.page, start, entries: entries.concat(this.page.entries) };
  }

  private async later() {
    const held = this.page;
    const next = held.end > 0 ? await this.read({ from: held.end }) : undefined;
    const keepsUp = next && next.end >= next.size && held.entries.length < HELD;
    if (next && (keepsUp || !this.following)) {
      this.page = { ...next, start: held.start, entries: held.entries.concat(next.entries) };
    } else {
      this.page = await this.read({});
      this.first += held.entries.length;
    }
  }
}

export function LiveTranscript({ run, session }: { run: string; session: SessionView }) {
  const [, redraw] = useState({});
  const { number } = session;
  const reader = useMemo(
    () =>
      new Reader(
        (at) => get(`runs/${run}/transcript`, { session: number, ...at }),
        () => redraw({}),
      ),
    [run, number],
  );
  useLayoutEffect(() => reader.want("later"), [reader]);
  useChanges((change) => {
    // Someone who has scrolled back reads on at their own pace: one page ahead is enough.
    const wanted = reader.following || reader.page.end >= reader.page.size;
    if ((change.run ?? run) === run && wanted) reader.want("later");
  });
  const { entries, start, end, size } = reader.page;
  return (
    <>
      <ReadTrouble problem={reader.problem} />
      <Transcript
        entries={entries}
        first={reader.first}
        working={session.endedAt === undefined}
        onEarlier={start > 0 ? () => reader.want("earlier") : undefined}
        onLater={end < size ? () => reader.want("later") : undefined}
        onFollow={(following) => {
          reader.following = following;
          if (following) reader.want("later");
        }}
      />
    </>
  );
}
