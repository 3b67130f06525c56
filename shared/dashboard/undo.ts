import { counted, inBytes } from "../basics/text.js";
import { taskAddress } from "./address.js";
import { messageOf, send } from "./api.js";
import { ask } from "./dialog.js";
import { type Content, h } from "./dom.js";
import { moment, titleOf } from "./format.js";
import { actionButton, panel } from "./parts.js";
import { plan } from "./preview.js";
import type { Shell } from "./screen.js";
import type { Preview, Task } from "./wire.js";

/** What a task has kept, and the button that puts it back. */
export class UndoPanel {
  #isPlanning = false;

  constructor(private readonly shell: Shell) {}

  view(task: Task): Content {
    const { undo, undoTaskId, controls } = task;
    if (!undo && !undoTaskId) return undefined;
    const isUsable = controls.includes("undo") && !this.#isPlanning;
    return panel(
      "Undo",
      undo && actionButton(this.#isPlanning ? "Planning…" : "Undo", isUsable && (() => this.#ask(task))),
      h(
        "p",
        { class: "summary" },
        undo && [`It keeps ${counted(undo.rows, "row")} (${inBytes(undo.bytes)}). Expires: `, moment(undo.until), ". "],
        undo && !controls.includes("undo") && "It can be undone once it has stopped. ",
        undoTaskId && h("a", { href: taskAddress(undoTaskId) }, "See the task that undoes it"),
      ),
    );
  }

  async #ask(task: Task): Promise<void> {
    const { shell } = this;
    const path = `tasks/${task.id}/undo`;
    this.#isPlanning = true;
    shell.redraw();
    const planned: Preview | undefined = await send("POST", `${path}/preview`, {}).then(
      (response) => response.json(),
      (error) => shell.announce(messageOf(error)),
    );
    this.#isPlanning = false;
    shell.redraw();
    if (!planned) return;
    await ask({
      title: `Undo ${titleOf(task)}?`,
      body: plan(planned),
      confirm: "Undo task",
      destructive: true,
      async act() {
        const { id } = await (await send("POST", path)).json();
        shell.announce(`Undoing ${titleOf(task)}.`);
        location.hash = taskAddress(id);
      },
    });
  }
}
