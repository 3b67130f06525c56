import type { Command } from "commander";
import { counted } from "../../shared/basics/text.js";
import { EXIT, interruption } from "../exit.js";
import { say, sayJson, timedLogger } from "../output.js";
import { type CommonOptions, queueCommand, withQueue } from "../workspace.js";

export function addDrain(program: Command): void {
  queueCommand(program, "drain", "run due tasks here, once; exit with 1 if any claim failed", [
    "drain --processors processors.js",
  ]).action(async (options: CommonOptions) => {
    const report = await withQueue(options, (queue) => queue.drain({ signal: interruption() }), timedLogger);
    const { ends, claims, records, endedBy } = report;
    const tally = Object.entries(ends).flatMap(([end, count]) => (count > 0 ? [`${count} ${end}`] : []));
    if (options.json) sayJson(report);
    else if (claims === 0) say("Nothing was due.");
    else say(`${counted(claims, "claim")} (${tally.join(", ")}), ${counted(records, "record")}.`);
    if (endedBy === "signal") process.exitCode = EXIT.interrupted;
    else if (ends.failed + ends["timed-out"] + ends["crashed-out"] + ends.lost > 0) process.exitCode = EXIT.failed;
  });
}
