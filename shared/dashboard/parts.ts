import { type Content, h, type Markup } from "./dom.js";

const LONG_JSON = { characters: 600, lines: 14 };

export function panel(title: string, tools: Content, ...content: Content[]): Markup {
  return h("section", { class: "panel", "aria-label": title }, h("header", {}, h("h2", {}, title), tools), content);
}

export function emptyState(title: string, ...advice: Content[]): Markup {
  return h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice));
}

export function warning(...content: Content[]): Markup {
  return h("div", { class: "callout failed", role: "alert" }, content);
}

/** One that cannot be used keeps its place and its focus, which a `disabled` button would lose. */
export function button(label: string, onclick: ((event: MouseEvent) => unknown) | false, look = ""): Markup {
  return h(
    "button",
    { type: "button", class: look, onclick: onclick || null, "aria-disabled": !onclick && "true" },
    label,
  );
}

/** A button that sends something. The second half of a double click may land on another than the first did. */
export function actionButton(label: string, act: (() => unknown) | false, look = ""): Markup {
  return button(label, act && (({ detail }) => detail > 1 || act()), look);
}

export function table(look: string, headings: string[], rows: Markup[]): Markup {
  const cells = headings.map((heading) => h("th", { scope: "col" }, heading));
  return h("table", { class: look }, h("thead", {}, h("tr", {}, cells)), h("tbody", {}, rows));
}

export function pager(...content: Content[]): Markup {
  return h("nav", { class: "pager", "aria-label": "Pages" }, content);
}

/** A value may be 64 KB, so a long one scrolls, and takes the focus so that the keyboard can scroll it. */
export function jsonBlock(label: string, value: unknown): Markup {
  const text = JSON.stringify(value, null, 2);
  const isLong = text.length > LONG_JSON.characters || text.split("\n").length > LONG_JSON.lines;
  return h("pre", isLong ? { class: "scrolling", tabindex: 0, role: "group", "aria-label": label } : {}, text);
}
