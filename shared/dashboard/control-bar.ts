import { messageOf } from "./api.js";
import { type Content, h } from "./dom.js";
import { actionButton } from "./parts.js";
import type { Shell } from "./screen.js";
import { controlUnderWay, sendControl } from "./sending.js";
import type { Control } from "./wire.js";

/** A task or a workflow, as its controls see it. */
export interface Subject {
  path: string;
  title: string;
  /** Follows the verb on each button, where a page has the controls of several subjects. */
  noun?: string;
  /** Those that would do something now. The server decides. */
  controls: readonly Control[];
  /** The controls that ask before they act. */
  retry(): unknown;
  cancel(): unknown;
  remove(): unknown;
}

export const WORDS = {
  pause: { label: "Pause", sending: "Pausing…" },
  resume: { label: "Resume", sending: "Resuming…" },
  retry: { label: "Retry", sending: "Retrying…" },
  cancel: { label: "Cancel", sending: "Cancelling…" },
  remove: { label: "Remove", sending: "Removing…" },
};

type BarControl = keyof typeof WORDS;

function run(control: BarControl, subject: Subject, shell: Shell): unknown {
  if (control !== "pause" && control !== "resume") return subject[control]();
  return sendControl(subject.path, control, shell).then(
    () => shell.announce(`${control === "pause" ? "Paused" : "Resumed"} ${subject.title}.`),
    (error) => shell.announce(`Could not ${control} it. ${messageOf(error)}`),
  );
}

export function controlButton(control: BarControl, subject: Subject, shell: Shell): Content {
  const { label, sending } = WORDS[control];
  const underWay = controlUnderWay(subject.path);
  const isUsable = !underWay && subject.controls.includes(control);
  const getsItGoing = isUsable && (control === "retry" || control === "resume");
  return actionButton(
    underWay === control ? sending : [label, subject.noun].filter(Boolean).join(" "),
    isUsable && (() => run(control, subject, shell)),
    getsItGoing ? "primary" : "",
  );
}

/** Always all five, so that none moves under the pointer when the state changes. */
export function controlBar(subject: Subject, shell: Shell): Content {
  const buttons = (Object.keys(WORDS) as BarControl[]).map((control) => controlButton(control, subject, shell));
  return h("div", { class: "controls", role: "group", "aria-label": "Controls" }, buttons);
}
