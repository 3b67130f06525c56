import { type Content, h, submitted } from "./dom.js";

interface Finder {
  label: string;
  /** What is being looked for now. */
  text: string | undefined;
  find(text: string): unknown;
  /** The address with no search. */
  cleared: string;
  suggestions?: string[];
}

export function finder({ label, text, find, cleared, suggestions = [] }: Finder): Content {
  const options = suggestions.map((value) => h("option", { value }));
  return h(
    "form",
    { class: "finder", role: "search", onsubmit: submitted((entered) => find(entered("find").trim())) },
    h("input", {
      key: text,
      name: "find",
      list: "suggestions",
      defaultValue: text,
      placeholder: label,
      "aria-label": label,
    }),
    h("datalist", { id: "suggestions" }, options),
    h("button", {}, "Find"),
    text && h("a", { href: cleared }, "Clear"),
  );
}
