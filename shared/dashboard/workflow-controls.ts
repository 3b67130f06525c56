import { counted } from "../basics/text.js";
import { listAddress } from "./address.js";
import { consentBox, consentIn } from "./consent.js";
import type { Subject } from "./control-bar.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { runTitle } from "./format.js";
import type { Shell } from "./screen.js";
import { sendControl } from "./sending.js";
import type { Workflow } from "./wire.js";

export function workflowControls({ id, name, tasks, controls }: Workflow, shell: Shell): Subject {
  const path = `workflows/${id}`;
  const title = runTitle({ id, name }, "workflow");
  return {
    path,
    title,
    noun: "all",
    controls,
    retry: () =>
      ask({
        title: `Retry ${title}?`,
        body: [
          h("p", {}, "Each failed or cancelled task gets its attempts back, and goes on from its checkpoint."),
          consentBox("repeatWrites", "Go on even if a handler has run, or something is written a second time"),
        ],
        confirm: "Retry workflow",
        act: (entered) =>
          sendControl(path, "retry", shell, consentIn(entered)).then(() => shell.announce(`Retrying ${title}.`)),
      }),
    cancel: () =>
      ask({
        title: `Cancel ${title}?`,
        body: h("p", {}, "Every unfinished task stops. Each keeps its checkpoint, so you can retry the workflow."),
        confirm: "Cancel workflow",
        destructive: true,
        act: () => sendControl(path, "cancel", shell).then(() => shell.announce(`Cancelled ${title}.`)),
      }),
    remove: () =>
      ask({
        title: `Remove ${title}?`,
        body: h(
          "p",
          {},
          `This deletes its ${counted(Object.keys(tasks).length, "task")}, with checkpoints, history and rejected records, and cannot be undone.`,
        ),
        confirm: "Remove workflow",
        destructive: true,
        async act() {
          await sendControl(path, "remove", shell);
          shell.announce(`Removed ${title}.`);
          location.replace(listAddress());
        },
      }),
  };
}
