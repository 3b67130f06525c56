import type { ErrorDetails } from "../basics/errors.js";
import { SpillwayError } from "../basics/errors.js";
import type { Rejection } from "./parts.js";

/** Throw it to end the claim and run again at `at`. It costs no attempt. */
export class RetryLater extends Error {
  override readonly name = "RetryLater";
  readonly at: Date;
  /** Shown as the task's `reason` while it waits. */
  readonly reason: string | undefined;

  constructor({ at, reason }: { at: Date | string | number; reason?: string | undefined }) {
    super("The processor asked to run again later.");
    this.reason = reason === undefined ? undefined : String(reason);
    this.at = new Date(at);
    const year = this.at.getUTCFullYear();
    if (!(year >= 1 && year <= 9999)) throw new RangeError("RetryLater needs a valid date in `at`.");
  }
}

/** Throw it for a record that will never succeed. It is set aside, up to the processor's `maxRejected`. */
export class RejectRecord extends Error {
  override readonly name = "RejectRecord";
}

/** From a sink that knows which records of its batch are bad, which saves the search for them. */
export class RejectRecords extends RejectRecord {
  /** @param bad each the very record that it was given. Nothing of the batch may have been written. */
  constructor(readonly bad: readonly { record: unknown; reason: string }[]) {
    super(bad[0]?.reason);
  }
}

/** A record shows that something is wrong with the task, such as an option. Setting it aside would hide that. */
export class TaskFault extends SpillwayError {
  /** @param record if it is known, the task's error says where it is. */
  constructor(
    message: string,
    details?: ErrorDetails,
    public record?: unknown,
  ) {
    super("unrecoverable", message, details);
  }
}

/** A failure that lists records which are stored nowhere else. They are in the task's list until it goes on. */
export class RecordsAtFault extends SpillwayError {
  /** What the records are, unless the task has rejected them. */
  readonly heading: string | undefined;

  constructor(
    message: string,
    readonly rejections: readonly Rejection[],
    { heading, ...details }: ErrorDetails & { heading?: string },
  ) {
    super("unrecoverable", message, details);
    this.heading = heading;
  }
}

/** A page has passed `maxRejected`, and rolls back. */
export class TooManyRejected extends RecordsAtFault {
  constructor(message: string, rejections: readonly Rejection[]) {
    super(message, rejections, { options: ["maxRejected"] });
  }
}

export const AFTER_A_CHANGE = {
  wayOn:
    "To go on from the checkpoint all the same, retry the task with `acceptChange`. To start over, retry it with `cursor: null`.",
  options: ["acceptChange", "cursor: null"],
};
