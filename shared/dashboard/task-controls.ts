import { listAddress } from "./address.js";
import { consentBox, consentIn } from "./consent.js";
import type { Subject } from "./control-bar.js";
import { ask } from "./dialog.js";
import { type Content, type Entered, h } from "./dom.js";
import { titleOf } from "./format.js";
import type { Shell } from "./screen.js";
import { sendControl } from "./sending.js";
import type { Task } from "./wire.js";

function startingPoints({ cursor, replacedCursor, partitions }: Task): Content {
  const choice = (value: string, ...label: Content[]) =>
    h(
      "label",
      { class: "choice" },
      h("input", { type: "radio", name: "from", value, defaultChecked: value === "checkpoint" }),
      h("span", {}, label),
    );
  const chooseCursor = ({ target }: Event) => {
    const choices = (target as HTMLInputElement).form?.elements.namedItem("from");
    if (choices instanceof RadioNodeList) choices.value = "cursor";
  };
  const beginning = choice("beginning", "The beginning, with its counts and rejected records cleared");
  const ofAWhole = [choice("checkpoint", "Each partition's own checkpoint"), beginning];
  const ofOneTask = [
    choice("checkpoint", "Its checkpoint", cursor !== null && [": ", h("code", {}, cursor)]),
    replacedCursor !== null &&
      choice("replaced", "The checkpoint that a retry replaced: ", h("code", {}, replacedCursor)),
    beginning,
    choice("cursor", "This cursor"),
    h("input", {
      name: "cursor",
      "aria-label": "Cursor",
      autocomplete: "off",
      spellCheck: "false",
      oninput: chooseCursor,
    }),
    h("p", { class: "hint" }, "An earlier cursor handles records again. A later one leaves records out."),
  ];
  return h("fieldset", {}, h("legend", {}, "Start from"), partitions === null ? ofOneTask : ofAWhole);
}

/** Undefined is the checkpoint, and null the beginning. */
function chosenCursor(task: Task, entered: Entered): string | null | undefined {
  switch (entered("from")) {
    case "beginning":
      return null;
    case "replaced":
      return task.replacedCursor;
    case "cursor":
      if (!entered("cursor")) throw new Error("Give the cursor to start from.");
      return entered("cursor");
    default:
      return undefined;
  }
}

export function taskControls(task: Task, shell: Shell): Subject {
  const path = `tasks/${task.id}`;
  const title = titleOf(task);
  return {
    path,
    title,
    controls: task.controls,
    retry: () =>
      ask({
        title: `Retry ${title}?`,
        body: [
          h("p", {}, "It gets its attempts back. Tasks that were skipped because of it run once it completes."),
          startingPoints(task),
          task.lastError?.options.includes("acceptChange") &&
            consentBox("acceptChange", "Go on although it has changed since it began"),
          consentBox("repeatWrites", "Go back even if that writes something a second time"),
        ],
        confirm: "Retry task",
        async act(entered) {
          await sendControl(path, "retry", shell, { cursor: chosenCursor(task, entered), ...consentIn(entered) });
          shell.announce(`Retrying ${title}.`);
        },
      }),
    cancel: () =>
      ask({
        title: `Cancel ${title}?`,
        body: h(
          "p",
          {},
          "It stops, and the tasks that depend on it are skipped. It keeps its checkpoint, so you can retry it.",
        ),
        confirm: "Cancel task",
        destructive: true,
        act: () => sendControl(path, "cancel", shell).then(() => shell.announce(`Cancelled ${title}.`)),
      }),
    remove: () =>
      ask({
        title: `Remove ${title}?`,
        body: h(
          "p",
          {},
          "This deletes the task, its checkpoint, its history, its rejected records and any undo that it keeps. That cannot be undone. Tasks that still wait for it are skipped.",
        ),
        confirm: "Remove task",
        destructive: true,
        async act() {
          await sendControl(path, "remove", shell);
          shell.announce(`Removed ${title}.`);
          location.replace(listAddress());
        },
      }),
  };
}
