import { rateInWords } from "../reporting/pace.js";
import { messageOf } from "./api.js";
import { type Content, h } from "./dom.js";
import { titleOf } from "./format.js";
import { actionButton, panel } from "./parts.js";
import { paceOf } from "./progress.js";
import { rateChart, type Sample } from "./rate-chart.js";
import type { Shell } from "./screen.js";
import { controlUnderWay, sendControl } from "./sending.js";
import { askForTuning, tuningInWords } from "./tuning.js";
import type { Task } from "./wire.js";

const CHARTED_MILLISECONDS = 10 * 60_000;

/** How fast one task has gone while its page was open, and the controls that change that. */
export class Speed {
  #samples: Sample[] = [];
  #lastReadCount: number | undefined;
  /** The latest rate, and the tuning that it was measured under. */
  #measured: { perSecond: number; tuning: string } | undefined;

  constructor(private readonly shell: Shell) {}

  observe(task: Task): void {
    const stoodStill = task.state !== "running" && task.readCount === this.#lastReadCount;
    this.#lastReadCount = task.readCount;
    const perSecond = stoodStill ? 0 : paceOf(task)?.perSecond;
    if (perSecond === undefined || task.state === "completed") return;
    if (perSecond > 0) this.#measured = { perSecond, tuning: JSON.stringify(task.tuning) };
    const at = Date.now();
    this.#samples = [...this.#samples.filter((sample) => at - sample.at < CHARTED_MILLISECONDS), { at, perSecond }];
  }

  view(task: Task): Content {
    const tuned = tuningInWords(task.tuning);
    const chart = rateChart(this.#samples, task.tuning.maxTotalRecordsPerSecond);
    const isTunable = task.controls.includes("tune");
    if (!isTunable && !chart && tuned.length === 0) return undefined;
    const underWay = controlUnderWay(`tasks/${task.id}`);
    const isUsable = isTunable && !underWay;
    const present = this.#presentRate(task);
    const tools = h(
      "div",
      { class: "controls" },
      actionButton(
        underWay === "tune" ? "Tuning…" : "Halve speed",
        isUsable && present !== undefined && (() => this.#limit(task, present / 2)),
      ),
      actionButton("Tune", isUsable && (() => askForTuning(task, this.shell))),
    );
    const settings = tuned.length > 0 ? `Tuned. ${tuned.join(" · ")}` : "Not tuned.";
    const promise = isTunable && !chart && h("span", { class: "hint" }, " Its rate is charted here while it runs.");
    return panel("Speed", tools, h("p", { class: "tuned" }, settings, promise), chart);
  }

  /** The lower of the two, because a limit may be too new to have been measured, or too high to be reached. */
  #presentRate({ tuning }: Task): number | undefined {
    const measured = this.#measured?.tuning === JSON.stringify(tuning) ? this.#measured.perSecond : undefined;
    const known = [measured ?? [], tuning.maxTotalRecordsPerSecond ?? []].flat();
    return known.length > 0 ? Math.min(...known) : undefined;
  }

  async #limit(task: Task, perSecond: number): Promise<void> {
    const maxTotalRecordsPerSecond = Number(perSecond.toPrecision(perSecond < 100 ? 2 : 3));
    await sendControl(`tasks/${task.id}`, "tune", this.shell, { maxTotalRecordsPerSecond }).then(
      () => this.shell.announce(`Limited ${titleOf(task)} to ${rateInWords(maxTotalRecordsPerSecond)}.`),
      (error) => this.shell.announce(`Could not slow it down. ${messageOf(error)}`),
    );
  }
}
