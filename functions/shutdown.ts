import { app } from "@azure/functions";
import { within } from "../shared/basics/waiting.js";

/** The host gives a worker five seconds to stop. */
const STOP_MILLISECONDS = 4500;

/** One for each `registerFunctions` in this process that has not yet stopped. */
const stops = new Set<() => Promise<void>>();

/** Runs `stop` once before the worker ends, whether the host ends it by `appTerminate` or, as on Linux, by SIGTERM. */
export function beforeShutdown(stop: () => Promise<unknown>): void {
  let stopping: Promise<unknown> | undefined;
  async function stopOnce(): Promise<void> {
    stopping ??= within(STOP_MILLISECONDS, stop()).finally(() => {
      stops.delete(stopOnce);
      if (stops.size === 0) process.off("SIGTERM", onSigterm);
    });
    await stopping;
  }
  // First in line, so that it can still count a listener that was added with `once`.
  if (stops.size === 0) process.prependListener("SIGTERM", onSigterm);
  stops.add(stopOnce);
  app.hook.appTerminate(stopOnce);
}

async function onSigterm(): Promise<void> {
  // Listening stops the signal from ending the process. An app that listens too has taken that on itself.
  const appListens = process.listenerCount("SIGTERM") > 1;
  await Promise.allSettled([...stops].map((stop) => stop()));
  if (!appListens) process.kill(process.pid, "SIGTERM");
}
