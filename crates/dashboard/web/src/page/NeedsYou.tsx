import type { ComponentChildren } from "preact";
import type { Question, RunBrief, StateView } from "../protocol";
import { Icon } from "../ui/Icon";
import { Section } from "../ui/parts";
import { Inline, Text } from "../ui/Text";
import { post } from "./api";
import { submitting, Trouble } from "./forms";
import { useAction } from "./live";
import { runUrl } from "./router";
import { RunLink } from "./rows";

export const needCount = ({ status: { needsYou } }: StateView) =>
  needsYou.questions.length + needsYou.paused.length + needsYou.unlanded.length;

export function Ask({ question, children }: { question: Question; children?: ComponentChildren }) {
  const { busy, problem, run } = useAction();
  const answer = (form: HTMLFormElement) =>
    run(() => post("messages", { text: String(new FormData(form).get("text")), replyTo: question.id }));
  return (
    <form class="need" onSubmit={submitting(answer)}>
      <Icon name="question" tone="yellow" />
      <div>
        <header>
          {children}
          <small>
            {question.item ? `Item ${question.item} asks` : question.run ? "An agent asks" : "The chat asks"}
          </small>
        </header>
        <Text text={question.text} lines={8} />
        <div class="reply">
          <textarea name="text" rows={1} required aria-label="Your answer" placeholder="Your answer" />
          <button type="submit" class="button primary" aria-disabled={busy}>
            Answer
          </button>
        </div>
        <Trouble problem={problem} />
      </div>
    </form>
  );
}

function Paused({ run: { id, reason, remedy }, children }: { run: RunBrief; children: ComponentChildren }) {
  const { busy, problem, run } = useAction();
  return (
    <form class="need" onSubmit={submitting(() => run(() => post("control", { id, action: "resume" })))}>
      <Icon name="paused" tone="yellow" />
      <div>
        <header>
          {children}
          <small>Paused</small>
        </header>
        <div class="reply">
          <div class="grow">
            <Text text={reason ?? ""} lines={4} />
            <p class="muted">
              <Inline text={remedy ?? ""} />
            </p>
          </div>
          <button type="submit" class="button" aria-disabled={busy}>
            <Icon name="play" />
            Resume
          </button>
        </div>
        <Trouble problem={problem} />
      </div>
    </form>
  );
}

function Unlanded({ run: { id, title, reason, remedy } }: { run: RunBrief }) {
  return (
    <div class="need">
      <Icon name="merge" tone="yellow" />
      <div>
        <header>
          <a class="link clip" href={runUrl(id)}>
            <Inline text={title} />
          </a>
          <small>Landing refused</small>
        </header>
        <Text text={reason ?? ""} lines={6} />
        <p class="muted">
          <Inline text={remedy ?? ""} />
        </p>
      </div>
    </div>
  );
}

export function NeedsYou({ state }: { state: StateView }) {
  const { questions, paused, unlanded } = state.status.needsYou;
  if (!needCount(state)) return null;
  return (
    <Section title="Waiting on you" aside={<span class="badge">{needCount(state)}</span>}>
      <div class="card needs">
        {questions.map((question) => (
          <Ask key={question.id} question={question}>
            <RunLink state={state} id={question.run} />
          </Ask>
        ))}
        {paused.map((run) => (
          <Paused key={run.id} run={run}>
            <RunLink state={state} id={run.id} />
          </Paused>
        ))}
        {unlanded.map((run) => (
          <Unlanded key={run.id} run={run} />
        ))}
      </div>
    </Section>
  );
}
