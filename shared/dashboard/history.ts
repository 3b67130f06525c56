import { type Content, h } from "./dom.js";
import { moment } from "./format.js";
import { panel } from "./parts.js";
import { reasonWithLinks } from "./reason.js";
import type { HistoryEntry } from "./wire.js";

/** Only the partition that it starts with becomes a link: an id inside an error may be a record's. */
function withPartitionLink(message: string): Content {
  const [partition = ""] = /^Partition [\da-f-]{36}/.exec(message) ?? [];
  return [reasonWithLinks(partition), message.slice(partition.length)];
}

export function historyPanel(entries: HistoryEntry[], pager: Content): Content {
  const items = entries.map(({ at, kind, message }) =>
    h(
      "li",
      {},
      moment(at),
      h("span", { class: "hint" }, kind),
      h("span", { class: (kind === "failure" || kind === "crash") && "error" }, withPartitionLink(message)),
    ),
  );
  const note = h("span", { class: "hint" }, items.length > 0 ? "Newest first" : "Nothing has happened yet");
  return panel("History", note, h("ol", { class: "history" }, items), pager);
}
