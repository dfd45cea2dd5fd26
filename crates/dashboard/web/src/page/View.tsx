import type { ComponentChildren } from "preact";

type Props = { title: ComponentChildren; tools?: ComponentChildren; children: ComponentChildren };

/** The frame of every view: a bar with its name and its tools, then its content. */
export function View({ title, tools, children }: Props) {
  return (
    <>
      <header class="bar">
        {typeof title === "string" ? <h1>{title}</h1> : title}
        <div class="tools">{tools}</div>
      </header>
      <div class="content stack">{children}</div>
    </>
  );
}
