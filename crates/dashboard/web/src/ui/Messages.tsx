import type { ComponentChildren } from "preact";
import type { Message } from "../protocol";
import { Ago } from "./parts";
import { Tag } from "./status";
import { Text } from "./Text";

const SENDERS = { chat: "Chat", user: "You", agent: "Agent" };

export function MessageRow({ message, children }: { message: Message; children?: ComponentChildren }) {
  return (
    <li class="message-row">
      <header>
        <strong>{SENDERS[message.from]}</strong>
        {message.replyTo && <Tag>answer</Tag>}
        {message.kind !== "info" && <Tag tone={message.kind === "question" ? "yellow" : "green"}>{message.kind}</Tag>}
        {children}
        <small class="end">
          <Ago at={message.at} />
        </small>
      </header>
      <Text text={message.text} lines={8} />
    </li>
  );
}
