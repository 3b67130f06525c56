import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { SpillwayError } from "../shared/basics/errors.js";
import { sqlitePathOf } from "../shared/database/open.js";
import { longestTimeout } from "../shared/drain/overrun.js";
import type { Queue } from "../shared/queue/queue.js";

/** For logging in before the first claim, and for the last writes and the telemetry after the last one. */
const MARGIN_MILLISECONDS = 20_000;
/** The shortest default of any plan. */
const DEFAULT_FUNCTION_TIMEOUT = "00:05:00";

export function refuseSqliteOnAzure(connectionString: string, environment: NodeJS.ProcessEnv): void {
  const onAzure = environment.WEBSITE_INSTANCE_ID || environment.WEBSITE_SITE_NAME || environment.WEBSITE_POD_NAME;
  if (!onAzure || sqlitePathOf(connectionString) === undefined) return;
  throw new SpillwayError(
    "invalid-settings",
    "DataProcessing__ConnectionString must name a SQL Server on Azure. SQLite is refused, because this disk does not last.",
  );
}

/** The host would disable each function that it cannot name or route, and start without them. */
export function requireUsablePrefix(prefix: string): void {
  if (/^(?!admin|runtime)[a-z][\w-]*(\/[\w-]+)*$/i.test(prefix)) return;
  throw new SpillwayError(
    "invalid-settings",
    `The prefix '${prefix}' cannot be used. Expected a path such as 'jobs' or 'v1/jobs' that starts with a letter, ` +
      "and not with 'admin' or 'runtime', which the host keeps for itself.",
  );
}

/** The host reads its settings without regard to case, and an app setting overrides host.json. */
function functionTimeout(environment: NodeJS.ProcessEnv): string {
  const override = Object.keys(environment).find((name) => /^AzureFunctionsJobHost(__|:)functionTimeout$/i.test(name));
  return (override && environment[override]) || timeoutInHostFile(environment) || DEFAULT_FUNCTION_TIMEOUT;
}

function timeoutInHostFile(environment: NodeJS.ProcessEnv): string | undefined {
  const hostFile = join(environment.AzureWebJobsScriptRoot ?? process.cwd(), "host.json");
  if (!existsSync(hostFile)) return undefined;
  // Matched and not parsed, because the host allows comments and trailing commas in this file.
  const stringOrComment = /("(?:[^"\\]|\\.)*")|\/\/[^\n]*|\/\*.*?\*\//gs;
  const withoutComments = readFileSync(hostFile, "utf8").replace(stringOrComment, "$1");
  return /"functionTimeout"\s*:\s*"([^"]*)"/i.exec(withoutComments)?.[1];
}

function toMilliseconds(timeSpan: string): number {
  if (timeSpan === "-1") return Infinity;
  const [, days = 0, hours, minutes, seconds = 0] = /^(?:(\d+)\.)?(\d+):(\d+)(?::([\d.]+))?$/.exec(timeSpan) ?? [];
  if (!hours)
    throw new SpillwayError("invalid-settings", `functionTimeout '${timeSpan}' is not a time such as 00:05:00.`);
  return (((Number(days) * 24 + Number(hours)) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000;
}

export function longestDrain(queue: Queue): number {
  return queue.settings.drainBudgetMilliseconds + longestTimeout(queue) + MARGIN_MILLISECONDS;
}

/** At `functionTimeout` the host restarts the whole worker, which every task in it would count as a crash. */
export function requireDrainToFit(queue: Queue, environment: NodeJS.ProcessEnv): void {
  const { settings } = queue;
  const longest = longestTimeout(queue);
  const needed = longestDrain(queue);
  const allowed = functionTimeout(environment);
  if (needed <= toMilliseconds(allowed)) return;
  throw new SpillwayError(
    "invalid-settings",
    `A drain can take ${needed} ms: DrainBudgetMilliseconds (${settings.drainBudgetMilliseconds}), the longest ` +
      `DispatcherTimeoutMilliseconds (${longest}) and a margin (${MARGIN_MILLISECONDS}). That is over functionTimeout ` +
      `(${allowed}). Raise functionTimeout, or lower one of the two.`,
  );
}
