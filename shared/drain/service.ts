import { messageOf } from "../basics/errors.js";
import { counted } from "../basics/text.js";
import { ignore, onAbort, sleep, within } from "../basics/waiting.js";
import type { Processor } from "../processor/types.js";
import type { Logger } from "../reporting/logging.js";
import { parseSettings, type Settings } from "../settings/settings.js";
import type { DrainOptions } from "./drain.js";
import { type HealthStatus, statusAfter } from "./health.js";
import { hasOverrun, OVERRUN } from "./overrun.js";

type ServiceSettings = Pick<Settings, "pollingIntervalMilliseconds" | "drainTimeoutSeconds" | "unhealthyThreshold">;

export interface ServiceOptions extends Partial<ServiceSettings> {
  /** Stops the service, as `stop` does. */
  signal?: AbortSignal;
}

export interface ServiceHealth {
  status: HealthStatus;
  running: boolean;
  failedCycles: number;
  reasons: string[];
}

export interface Service {
  health(): ServiceHealth;
  /** Stops the drain, whose tasks resume later, and waits for it no longer than `DrainTimeoutSeconds`. */
  stop(): Promise<void>;
}

interface Drainable {
  readonly settings: Settings;
  readonly processors: readonly Processor[];
  readonly log: Logger;
  drain(options: DrainOptions): Promise<unknown>;
}

/** Drains now and after every polling interval, for a process of your own that has no timer trigger. */
export function startService(queue: Drainable, { signal, ...overrides }: ServiceOptions = {}): Service {
  const settings = parseSettings({ ...queue.settings, ...overrides });
  const everyMilliseconds = settings.pollingIntervalMilliseconds;
  const stopping = new AbortController();
  let failures = { count: 0, latest: "" };
  let state: "running" | "stopped" | "overran" = "running";
  let drainingSince = Infinity;

  async function cycle(): Promise<void> {
    while (!stopping.signal.aborted) {
      drainingSince = performance.now();
      try {
        await queue.drain({ signal: stopping.signal, repeats: { everyMilliseconds } });
        failures = { count: 0, latest: "" };
      } catch (error) {
        failures = { count: failures.count + 1, latest: messageOf(error) };
        queue.log.error(`The drain failed: ${failures.latest}`);
      }
      drainingSince = Infinity;
      await sleep(everyMilliseconds, stopping.signal).catch(ignore);
    }
  }

  let stopped: Promise<void> | undefined;
  function stop(): Promise<void> {
    stopping.abort();
    stopped ??= within(settings.drainTimeoutSeconds * 1000, cycling).then((result) => {
      state = result === "overdue" ? "overran" : "stopped";
    });
    return stopped;
  }

  function health(): ServiceHealth {
    const { count, latest } = failures;
    const reasons = count > 0 ? [`${counted(count, "drain")} in a row failed: ${latest}`] : [];
    if (state === "overran") reasons.push("A task was still running after DrainTimeoutSeconds. It ignores its signal.");
    const stuck = hasOverrun(drainingSince, queue);
    if (stuck) reasons.push(OVERRUN);
    const status = stuck || state === "overran" ? "unhealthy" : statusAfter(count, settings.unhealthyThreshold);
    return { status, running: state === "running", failedCycles: count, reasons };
  }

  const cycling = cycle();
  onAbort(signal, () => void stop());
  return { health, stop };
}
