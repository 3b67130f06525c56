import { type Content, type Entered, h } from "./dom.js";

const CONSENTS = ["acceptChange", "repeatWrites"] as const;

/** It shows the option's name, which a refusal uses. */
export function consentBox(name: (typeof CONSENTS)[number], label: string): Content {
  return h(
    "label",
    { class: "choice" },
    h("input", { type: "checkbox", name }),
    h("span", {}, `${label} `, h("code", {}, name)),
  );
}

export const consentIn = (entered: Entered) => Object.fromEntries(CONSENTS.filter(entered).map((name) => [name, true]));
