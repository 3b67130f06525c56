import { counted, printable, shorten } from "../basics/text.js";
import type { Failure, FailureKind } from "../processor/failure.js";

const MOST_NAMED = 10;
const LONGEST_ERROR = 300;

/** These stand for a message that can quote a row. */
const WITHHELD: Partial<Record<FailureKind, string>> = {
  database: "A database error.",
  record: "An error at a record.",
  check: "One of Spillway's checks stopped it.",
};

const errorOf = ({ kind, message }: Failure) => WITHHELD[kind] ?? shorten(message, LONGEST_ERROR);

/**
 * Slack and Teams make mentions of `<!here>` and `<at>`, and links of Markdown and of whatever looks like an address.
 * No escape works in both, so the brackets become others, and a space of no width breaks up the rest.
 */
export function asPlainText(text: string): string {
  return printable(text.replace(/\s+/g, " "))
    .replaceAll("<", "‹")
    .replaceAll(">", "›")
    .replace(/[@#&.:\]](?=\S)/g, "$&\u200b");
}

function linesOf(failures: readonly Failure[]): string[] {
  if (failures.length === 0) return ["Spillway: this is a test, and no task has failed."];
  const named = failures.slice(0, MOST_NAMED).map((failure) => {
    const { id, name, title, recordType } = failure;
    const called = [name !== id && name, title, !title.startsWith(recordType) && recordType].filter(Boolean).join(", ");
    return `• ${asPlainText(called)} (${id}): ${asPlainText(errorOf(failure))}`;
  });
  const more = failures.length - named.length;
  return [
    `Spillway: ${counted(failures.length, "failure")}.`,
    ...named,
    ...(more > 0 ? [`And ${more.toLocaleString("en-US")} more.`] : []),
  ];
}

/** A workflow in Teams posts each attachment, and shows no `text`. */
function cardOf(lines: string[]) {
  const body = lines.map((text) => ({ type: "RichTextBlock", inlines: [{ type: "TextRun", text }] }));
  return {
    contentType: "application/vnd.microsoft.card.adaptive",
    content: { type: "AdaptiveCard", version: "1.2", body },
  };
}

/** Slack means something else by `attachments`, so it is sent none. */
export function messageFor(failures: readonly Failure[], receiver: URL): object {
  const lines = linesOf(failures);
  const text = lines.join("\n");
  if (/(^|\.)slack(-gov)?\.com$/.test(receiver.hostname)) return { text, mrkdwn: false };
  return { type: "message", text, count: failures.length, attachments: [cardOf(lines)] };
}
