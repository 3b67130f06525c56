import { AsyncLocalStorage } from "node:async_hooks";
import { printable } from "../basics/text.js";

/** `console` is one, and so is an Azure Functions invocation context. */
export interface Logger {
  debug(message: string, ...details: unknown[]): void;
  info(message: string, ...details: unknown[]): void;
  warn(message: string, ...details: unknown[]): void;
  error(message: string, ...details: unknown[]): void;
}

/** The function invocation on whose behalf the code is running. */
export interface Invocation {
  logger: Logger;
  /** The W3C `traceparent` of the invocation. */
  traceParent?: string | undefined;
}

const invocations = new AsyncLocalStorage<Invocation>();

export function inInvocation<Result>(invocation: Invocation, work: () => Result): Result {
  return invocations.run(invocation, work);
}

export function currentTraceParent(): string | undefined {
  return invocations.getStore()?.traceParent;
}

export function loggerFrom(write: (level: keyof Logger, message: string, details: unknown[]) => void): Logger {
  const at =
    (level: keyof Logger) =>
    (message: string, ...details: unknown[]) =>
      write(level, message, details);
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

export const consoleLogger = loggerFrom((level, message, details) => {
  if (level !== "debug") console[level]("%s", message, ...details);
});

/** Logs to the current invocation, or to `fallback` outside one. */
export function invocationLogger(fallback: Logger): Logger {
  return loggerFrom((level, message, details) => {
    try {
      (invocations.getStore()?.logger ?? fallback)[level](printable(String(message)), ...details);
    } catch {
      // A broken logger has nowhere to report to, and must not undo the work it was told about.
    }
  });
}
