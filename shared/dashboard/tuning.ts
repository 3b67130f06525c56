import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { fieldControls } from "./field-controls.js";
import { fieldOf, type Schema } from "./fields.js";
import { titleOf } from "./format.js";
import type { Shell } from "./screen.js";
import { sendControl } from "./sending.js";
import type { Task, Tuning } from "./wire.js";

const SETTINGS: Record<keyof Tuning, Schema> = {
  maxTotalRecordsPerSecond: {
    title: "Most records a second",
    type: "number",
    description: "For all partitions together",
  },
  batchSize: { title: "Batch size", type: "integer" },
  maxRejected: { title: "Most rejected records", type: "integer" },
  maxChanged: { title: "Most rows changed", type: "string", description: "For steps: a count, or a share such as 5%" },
  priority: { title: "Priority", type: "integer", description: "Higher runs first" },
};

const NAMES = Object.keys(SETTINGS) as (keyof Tuning)[];

export function tuningInWords(tuning: Tuning): string[] {
  return NAMES.flatMap((name) => {
    const value = tuning[name]?.toLocaleString("en-US", { maximumSignificantDigits: 15 });
    return value ? `${SETTINGS[name].title}: ${value}` : [];
  });
}

export function askForTuning(task: Task, shell: Shell): Promise<void> {
  const typed = new Map<string, string>(NAMES.map((name) => [name, String(task.tuning[name] ?? "")]));
  const valueAt = (path: string) => typed.get(path) ?? "";
  const oninput = ({ target }: { target: HTMLInputElement }) => typed.set(target.name, target.value);
  return ask({
    title: `Tune ${titleOf(task)}`,
    body: (problems) => [
      h("p", {}, "A running task follows within seconds. Empty a field to undo its tuning."),
      h(
        "div",
        { class: "fields", oninput },
        NAMES.map((name) => fieldControls(fieldOf(SETTINGS[name], name, false), { valueAt, problems })),
      ),
    ],
    confirm: "Apply",
    async act(entered) {
      const read = (text: string) => (text === "" ? null : Number.isNaN(Number(text)) ? text : Number(text));
      const wanted = NAMES.map((name) => [name, read(entered(name).trim())] as const);
      // Sending the others too would undo what someone else has tuned since the dialog opened.
      const changes = wanted.filter(([name, value]) => value !== task.tuning[name]);
      if (changes.length === 0) return;
      await sendControl(`tasks/${task.id}`, "tune", shell, Object.fromEntries(changes));
      shell.announce(`Tuned ${titleOf(task)}.`);
    },
  });
}
