import { SpillwayError } from "../basics/errors.js";
import type { Rejection } from "./types.js";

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
  /** @param reasons by index in the batch. Nothing of the batch may have been written. */
  constructor(readonly reasons: ReadonlyMap<number, string>) {
    super(reasons.values().next().value);
  }
}

/** A value that can be read in two ways. Setting it aside would hide a wrong option, so it fails the task. */
export class AmbiguousValue extends Error {
  override readonly name = "AmbiguousValue";
  /** The record's index in the batch. */
  index = 0;
}

/** A page has passed `maxRejected`. It rolls back, so its bad records travel with the error. */
export class TooManyRejected extends SpillwayError {
  constructor(
    message: string,
    readonly rejections: readonly Rejection[],
  ) {
    super("unrecoverable", message);
  }
}
