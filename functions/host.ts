import type { Queue } from "../shared/queue/queue.js";
import type { Reporter } from "../shared/reporting/telemetry.js";
import type { WakeUps } from "./wake-ups.js";

/** What the triggers of one app share. */
export interface Host {
  queue: Queue;
  reporter: Reporter;
  wakeUps: WakeUps | undefined;
  functionName(name: string): string;
}
