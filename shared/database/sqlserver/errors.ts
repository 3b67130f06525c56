import { hasCode, messageOf, SpillwayError } from "../../basics/errors.js";
import type { ErrorClasses } from "../driver.js";

const DEADLOCK = 1205;
const LOCK_TIMEOUT = 1222;
const MOVED_UNDER_UNLOCKED_READ = 601;
const PASSING_ON_AZURE = [615, 926, 4060, 4221, 10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920];
const TRANSIENT = new Set([DEADLOCK, MOVED_UNDER_UNLOCKED_READ, ...PASSING_ON_AZURE]);
const DUPLICATE_KEY = [2601, 2627];
/** Overflows, conversions, NULLs, constraints, truncation, bad arguments, and a trigger that rolled back. */
const BAD_DATA = new Set([
  ...DUPLICATE_KEY,
  220,
  232,
  235,
  241,
  242,
  244,
  245,
  248,
  289,
  293,
  295,
  511,
  512,
  515,
  517,
  535,
  536,
  537,
  547,
  550,
  1946,
  2628,
  3609,
  3623,
  8114,
  8115,
  8134,
  8152,
  8169,
  9813,
  13609,
  13670,
  42204,
]);

/** The server's error numbers in `error`. One request can raise several. */
export function errorNumbers(error: unknown): number[] {
  if (error instanceof AggregateError) return error.errors.flatMap(errorNumbers);
  const number = (error as { number?: unknown } | null)?.number;
  return typeof number === "number" ? [number] : [];
}

/** The driver reports several server errors as one with no message or number. */
export function withMessage(error: Error): Error {
  if (!(error instanceof AggregateError)) return error;
  return Object.assign(error, { message: messageOf(error), number: errorNumbers(error)[0] });
}

/** True if the error, or any that the drivers have wrapped in it, passes the test. */
function anyCause(error: unknown, test: (error: Record<string, unknown>) => boolean): boolean {
  if (typeof error !== "object" || error === null) return false;
  const { originalError, cause } = error as Record<string, unknown>;
  const inner = [originalError, cause, ...(error instanceof AggregateError ? error.errors : [])];
  return test(error as Record<string, unknown>) || inner.some((each) => anyCause(each, test));
}

const mayConnectSoon = (error: unknown) =>
  anyCause(
    error,
    ({ code, isTransient, loginErrorNumbers = [] }) =>
      code === "ESOCKET" ||
      isTransient === true ||
      (loginErrorNumbers as number[]).some((number) => TRANSIENT.has(number)),
  );

function isTransient(error: unknown): boolean {
  if (hasCode(error, "database-unavailable")) return mayConnectSoon(error.cause) || isTransient(error.cause);
  return errorNumbers(error).some((number) => TRANSIENT.has(number));
}

function isBadData(number: number): boolean {
  const malformedXml = number >= 9400 && number < 9500;
  // What a trigger raises with RAISERROR or THROW. Azure SQL's own passing errors all lie below.
  const raisedByTrigger = number >= 50_000 && number < 1_000_000;
  return BAD_DATA.has(number) || malformedXml || raisedByTrigger;
}

export function isDeadlock(error: unknown): boolean {
  return errorNumbers(error).includes(DEADLOCK);
}

export const sqlServerErrors: ErrorClasses = {
  isRefusal: (error) => errorNumbers(error).length > 0,
  isTimeout: (error) => Object(error).code === "ETIMEOUT",
  isTransient,
  isDown: (error) =>
    hasCode(error, "database-unavailable") &&
    anyCause(error, ({ syscall }) => syscall === "connect" || syscall === "getaddrinfo"),
  isDeadlock,
  isContention: (error) => isDeadlock(error) || errorNumbers(error).includes(LOCK_TIMEOUT),
  isBadData: (error) => errorNumbers(error).some(isBadData),
  isDuplicateKey: (error) => errorNumbers(error).some((number) => DUPLICATE_KEY.includes(number)),
};

export function connectionLost(cause: unknown): SpillwayError {
  return new SpillwayError("database-unavailable", `The connection to SQL Server was lost: ${messageOf(cause)}`, {
    cause,
  });
}

export function cannotConnect(cause: unknown, secret: string | undefined): SpillwayError {
  const reason = secret ? messageOf(cause).replaceAll(secret, "***") : messageOf(cause);
  return new SpillwayError("database-unavailable", `Cannot connect to SQL Server: ${reason}`, { cause });
}
