import type { Command } from "commander";
import { createQueue } from "../../shared/queue/queue.js";
import { readSettings } from "../../shared/settings/settings.js";
import type { UndoResult } from "../../shared/store/statements/undos.js";
import { EXIT } from "../exit.js";
import { quietLogger, remark, sayOutcome } from "../output.js";
import { askToGoOn, printPlan, sayPreview } from "../preview.js";
import { hasEnded } from "../progress.js";
import { runToEnd } from "../run-to-end.js";
import { withDatabase, withExamples } from "../workspace.js";

interface Options {
  preview?: boolean;
  yes?: boolean;
  json?: boolean;
}

export function addUndo(program: Command): void {
  withExamples(program.command("undo"), ["undo $ID --preview", "undo $ID"])
    .description("put back what a task changed, but for rows that have changed since; run it again to resume")
    .argument("<id>", "of the task to undo")
    .option("--preview", "show the plan, and change nothing")
    .option("--yes", "at a terminal, begin without asking")
    .option("--json", "print JSON, for scripts")
    .action(undo);
}

async function undo(id: string, options: Options): Promise<void> {
  const settings = readSettings();
  await withDatabase(settings, "refuse", async (database) => {
    // With no processors, it runs nothing but undos.
    const queue = createQueue({ ...settings, database, processors: [], logger: quietLogger });
    if (options.preview) return sayPreview(await queue.previewUndo(id), options.json);
    if (!(await queue.get(id))?.undoTaskId) {
      printPlan(await queue.previewUndo(id), [], remark);
      await askToGoOn(options);
    }
    const undoId = await queue.undo(id);
    if ((await queue.get(undoId))?.state === "paused") await queue.resume(undoId);
    const task = await runToEnd(queue, undoId);
    const { conflicts = 0 }: Partial<UndoResult> = Object(task.result);
    sayOutcome(task, options.json);
    if (conflicts > 0) remark(`To see the rows that were left as they are: spillway rejected ${undoId}`);
    if (task.state !== "completed") {
      remark(
        hasEnded(task) ? `The undo failed. ${task.lastError?.message ?? task.reason}` : "The undo was interrupted.",
      );
      remark(`Running the command again resumes task ${undoId}.`);
    }
    if (task.state !== "completed" || conflicts > 0) process.exitCode = hasEnded(task) ? EXIT.failed : EXIT.interrupted;
  });
}
