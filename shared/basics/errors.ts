import type { z } from "zod";
import { shorten } from "./text.js";

export type ErrorCode =
  | "invalid-settings"
  | "invalid-processor"
  | "invalid-request"
  | "unknown-record-type"
  | "not-found"
  | "conflict"
  | "database-unavailable"
  | "schema-missing"
  | "transaction-ended"
  | "ambient-transaction"
  | "unrecoverable"
  | "changed"
  | "repeats-writes";

/** Something that is no longer as it was when a task began. Null means that it was, or is, not given. */
export interface ChangedFact {
  part: "processor" | "source" | "sink";
  name: string;
  was: string | null;
  now: string | null;
}

export interface ErrorDetails extends ErrorOptions {
  /** The options that the message names, each of which stands there in backticks. */
  options?: readonly string[] | undefined;
  changes?: readonly ChangedFact[] | undefined;
}

/** Every error that Spillway raises itself. Branch on `code`; the message says what to do. */
export class SpillwayError extends Error {
  override readonly name: string = "SpillwayError";

  readonly options: readonly string[];
  readonly changes: readonly ChangedFact[];

  constructor(
    readonly code: ErrorCode,
    message: string,
    { options = [], changes = [], ...standard }: ErrorDetails = {},
  ) {
    super(message, standard);
    this.options = options;
    this.changes = changes;
  }
}

export interface FieldProblem {
  field: string;
  message: string;
}

/** Input that was refused before anything was written. */
export class InvalidRequestError extends SpillwayError {
  constructor(readonly problems: FieldProblem[]) {
    super("invalid-request", describeProblems(problems));
  }
}

export class UnknownRecordTypeError extends SpillwayError {
  constructor(
    recordType: string,
    readonly knownRecordTypes: string[],
  ) {
    const known = knownRecordTypes.join(", ") || "none";
    super("unknown-record-type", `No processor has the record type '${recordType}'. Known record types: ${known}.`);
  }
}

/** A fault that another attempt would only repeat, so the task fails at once. `retry` still resumes it. */
export function unrecoverable(message: string, details?: ErrorDetails): SpillwayError {
  return new SpillwayError("unrecoverable", message, details);
}

export const FINAL_CODES: readonly string[] = ["unrecoverable", "changed", "repeats-writes"];

/** Another attempt would only repeat it. */
export function isFinal(error: unknown): error is SpillwayError {
  return error instanceof SpillwayError && FINAL_CODES.includes(error.code);
}

export function hasCode(error: unknown, code: ErrorCode): error is SpillwayError {
  return error instanceof SpillwayError && error.code === code;
}

const LONGEST_MESSAGE = 4000;
/** An HTTP client's error holds its request, with the Authorization header. Only these fields are safe to repeat. */
const TELLING_FIELDS = ["name", "code", "status", "statusCode"];

/** For logs and for the task's row. JavaScript can throw anything, including objects that refuse to be read. */
export function messageOf(error: unknown): string {
  try {
    return shorten(wholeMessageOf(error), LONGEST_MESSAGE);
  } catch {
    return "A value that cannot be printed was thrown.";
  }
}

function wholeMessageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join(" ");
  if (error instanceof Error) return String(error.message || error.name);
  if (typeof error !== "object" || error === null) return String(error);
  const fields = error as Record<string, unknown>;
  if (typeof fields.message === "string" && fields.message) return fields.message;
  const told = TELLING_FIELDS.filter((name) => ["string", "number"].includes(typeof fields[name]));
  return ["An object with no message was thrown", ...told.map((name) => `${name} ${fields[name]}`)].join(", ");
}

/** Where an error was thrown, without its message. Null if it does not say. */
export function stackOf(error: unknown): string | null {
  try {
    const { stack, message } = error as Error;
    const frames = String(stack)
      .replace(message, "")
      .match(/^ +at .+$/gm);
    return frames && shorten(frames.map((frame) => frame.trim()).join("\n"), LONGEST_MESSAGE);
  } catch {
    return null;
  }
}

const MOST_PROBLEMS_SHOWN = 20;

export function problemsOf(error: z.ZodError, prefix: PropertyKey[] = []): FieldProblem[] {
  const fieldAt = (...path: PropertyKey[]) => [...prefix, ...path].map(String).join(".");
  return error.issues
    .flatMap((issue) =>
      issue.code === "unrecognized_keys"
        ? issue.keys.map((key) => ({ field: fieldAt(...issue.path, key), message: "Unknown name" }))
        : [{ field: fieldAt(...issue.path), message: issue.message }],
    )
    .slice(0, MOST_PROBLEMS_SHOWN);
}

export function describeProblems(problems: FieldProblem[]): string {
  return problems.map(({ field, message }) => (field ? `${field}: ${message}` : message)).join("; ");
}

export function invalid(field: string, message: string): InvalidRequestError {
  return new InvalidRequestError([{ field, message }]);
}

export function parseRequest<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  prefix: PropertyKey[] = [],
): z.output<Schema> {
  const parsed = schema.safeParse(input);
  if (!parsed.success) throw new InvalidRequestError(problemsOf(parsed.error, prefix));
  return parsed.data;
}
