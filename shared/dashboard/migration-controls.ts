import { send } from "./api.js";
import { consentBox, consentIn } from "./consent.js";
import { ask } from "./dialog.js";
import { type Content, h } from "./dom.js";
import { actionButton } from "./parts.js";
import { fetchPlan, plan } from "./preview.js";
import type { Shell } from "./screen.js";
import { offerUndo } from "./undo.js";
import type { Migration, Preview } from "./wire.js";

type Control = Migration["controls"][number];

const LABELS: Record<Control, string> = { preview: "Preview", start: "Start", skip: "Skip", undo: "Undo" };

/** The buttons of a screen's migrations, and the preview that one of them has fetched. */
export class MigrationControls {
  previewed: { name: string; preview: Preview } | undefined;
  #planning: { name: string; control: Control } | undefined;

  constructor(private readonly shell: Shell) {}

  /** Always all four, so that none moves under the pointer. @param earlier those before it that are not done. */
  view(migration: Migration, earlier: Migration[]): Content {
    const { name, controls, taskId } = migration;
    const acts: Record<Control, () => unknown> = {
      preview: () => this.#preview(name),
      start: () => this.#offerStart(migration, earlier),
      skip: () => this.#offerSkip(name),
      undo: () => offerUndo(String(taskId), name, this.shell, this.#beginPlanning(name, "undo")),
    };
    const buttons = (Object.keys(LABELS) as Control[]).map((control) => {
      const isPlanning = this.#planning?.name === name && this.#planning.control === control;
      const isUsable = !this.#planning && controls.includes(control);
      const look = isUsable && control === "start" && earlier.length === 0 ? "primary" : "";
      return actionButton(isPlanning ? "Planning…" : LABELS[control], isUsable && acts[control], look);
    });
    return h("div", { class: "controls", role: "group", "aria-label": name }, buttons);
  }

  /** Gives the function that ends it. */
  #beginPlanning(name: string, control: Control): () => void {
    this.#planning = { name, control };
    this.shell.redraw();
    return () => {
      this.#planning = undefined;
      this.shell.redraw();
    };
  }

  async #preview(name: string): Promise<void> {
    const endPlanning = this.#beginPlanning(name, "preview");
    const preview = await fetchPlan("migrations/preview", { name }, this.shell);
    this.previewed = preview && { name, preview };
    endPlanning();
  }

  /** The plan of one that must wait for others would be made of rows that those have yet to change. */
  async #offerStart({ name, state }: Migration, earlier: Migration[]): Promise<void> {
    const isNext = earlier.length === 0 && state === "pending";
    const planned =
      isNext &&
      (await fetchPlan("migrations/preview", { name }, this.shell).finally(this.#beginPlanning(name, "start")));
    if (planned === undefined) return;
    const hasFailure = state === "failed" || earlier.some((each) => each.state === "failed");
    await ask({
      title: `Start ${name}?`,
      body: [
        planned && plan(planned),
        earlier.length > 0 && h("p", {}, `These run first: ${earlier.map((each) => each.name).join(", ")}.`),
        hasFailure && [
          h("p", {}, "The one that has failed is tried again."),
          consentBox("acceptChange", "Go on even if it has changed since it began"),
          consentBox("repeatWrites", "Start over where it cannot go on, even if that writes something a second time"),
        ],
      ],
      confirm: "Start migration",
      act: (entered) => this.#send("start", { name, ...consentIn(entered) }, `Started ${name}.`),
    });
  }

  #offerSkip(name: string): Promise<void> {
    return ask({
      title: `Skip ${name}?`,
      body: h(
        "p",
        {},
        "It will never run in this database, and its gate will let a deployment pass. That cannot be taken back.",
      ),
      confirm: "Skip migration",
      destructive: true,
      act: () => this.#send("skip", { name }, `Skipped ${name}.`),
    });
  }

  async #send(control: Control, body: object, done: string): Promise<void> {
    await send("POST", `migrations/${control}`, body);
    this.previewed = undefined;
    this.shell.announce(done);
    await this.shell.refresh();
  }
}
