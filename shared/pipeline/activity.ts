import type { StepSize } from "./step-size.js";

export type Phase =
  | "setup"
  | "throttle"
  | "split"
  | "fetch"
  | "transform"
  | "handle"
  | "write"
  | "run"
  | "checkpoint"
  | "finish"
  | "cleanup";

/** What a claim is doing now. It says where an error came from, and what a timeout interrupted. */
export class Activity {
  phase: Phase = "setup";
  /** The records of the current step, and how many of them are done. */
  records = 0;
  done = 0;
  /** How steps are being sized, for work whose steps have a size. */
  size: StepSize | undefined;

  enter(phase: Phase, records = 0): void {
    this.phase = phase;
    this.records = records;
    this.done = 0;
  }
}

/** A quarter of what the claim managed, or of what it asked for if it managed nothing. */
export function limitAfterTimeout({ phase, records, done, size }: Activity): number | null {
  if (!size) return null;
  if (["throttle", "finish", "cleanup"].includes(phase)) return size.stored;
  return Math.max(1, Math.floor(Math.min(size.limit, done || records || size.limit) / 4));
}
