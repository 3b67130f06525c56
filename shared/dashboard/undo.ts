import { counted, inBytes } from "../basics/text.js";
import { taskAddress } from "./address.js";
import { send } from "./api.js";
import { ask } from "./dialog.js";
import { type Content, h } from "./dom.js";
import { moment, titleOf } from "./format.js";
import { actionButton, panel } from "./parts.js";
import { fetchPlan, plan } from "./preview.js";
import type { Shell } from "./screen.js";
import type { Task } from "./wire.js";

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
    this.#isPlanning = true;
    this.shell.redraw();
    await offerUndo(task.id, titleOf(task), this.shell, () => {
      this.#isPlanning = false;
      this.shell.redraw();
    });
  }
}

/** Shows the plan of a task's undo, and asks. */
export async function offerUndo(taskId: string, title: string, shell: Shell, onPlanned: () => void): Promise<void> {
  const path = `tasks/${taskId}/undo`;
  const planned = await fetchPlan(`${path}/preview`, {}, shell).finally(onPlanned);
  if (!planned) return;
  await ask({
    title: `Undo ${title}?`,
    body: plan(planned),
    confirm: "Undo task",
    destructive: true,
    async act() {
      const { id } = await (await send("POST", path)).json();
      shell.announce(`Undoing ${title}.`);
      location.hash = taskAddress(id);
    },
  });
}
