import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Callout } from "../ui/parts";
import { Inline } from "../ui/Text";
import type { Problem } from "./api";
import { labelled } from "./fields";
import { useAction } from "./live";

export function Trouble({ problem }: { problem?: Problem }) {
  if (!problem) return null;
  return (
    <div role="alert">
      <Callout tone="red" icon="warning">
        <p>
          <Inline text={labelled(problem.message)} />
        </p>
        <p class="muted">
          <Inline text={labelled(problem.remedy ?? "")} />
        </p>
      </Callout>
    </div>
  );
}

/** A failed read. A daemon that is down has one banner for the whole page instead. */
export const ReadTrouble = ({ problem }: { problem?: Problem }) => (
  <Trouble problem={problem?.status ? problem : undefined} />
);

export const submitting = (work: (form: HTMLFormElement) => void) => (event: SubmitEvent) => {
  event.preventDefault();
  work(event.currentTarget as HTMLFormElement);
};

type DialogProps = {
  title: string;
  confirm: string;
  danger?: boolean;
  onSubmit: (form: FormData) => Promise<unknown>;
  onClose: () => void;
  children: ComponentChildren;
};

/** Stays open, with what was typed, if the daemon refuses. */
export function Dialog({ title, confirm, danger, onSubmit, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const { busy, problem, run } = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <form class="stack" onSubmit={submitting((form) => run(() => onSubmit(new FormData(form)).then(close)))}>
        <h2 id={id}>{title}</h2>
        {children}
        <Trouble problem={problem} />
        <footer>
          <button type="button" class="button" onClick={close}>
            Back
          </button>
          <button type="submit" class={`button ${danger ? "danger" : "primary"}`} aria-disabled={busy}>
            {confirm}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
