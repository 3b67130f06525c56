import { app } from "@azure/functions";
import type { TokenCredential } from "../shared/database/credential.js";
import { createDatabase } from "../shared/database/open.js";
import { createQueue, type Queue, type QueueOptions } from "../shared/queue/queue.js";
import { inInvocation } from "../shared/reporting/logging.js";
import { Reporter } from "../shared/reporting/telemetry.js";
import { parseSettings, settingsIn, variableOf } from "../shared/settings/settings.js";
import { applicationInsights } from "./application-insights.js";
import { registerDrains } from "./drain.js";
import { registerHttp } from "./http.js";
import { longestDrain, refuseSqliteOnAzure, requireDrainToFit, requireUsablePrefix } from "./platform-rules.js";
import { WakeUps } from "./wake-ups.js";

/** Any setting may be given in camelCase. An app setting of the same name overrides it. */
export interface RegisterOptions extends Omit<QueueOptions, "database"> {
  /** For SQL Server, the wake-up queue and Application Insights. By default, what their settings ask for. */
  credential?: TokenCredential | undefined;
  /** Goes before every route and function name, for an app that has a `tasks` or `health` of its own. */
  prefix?: string | undefined;
}

export interface RegisteredFunctions {
  /** For enqueuing from your own functions. */
  queue: Queue;
}

/** Adds Spillway's triggers to this function app. It checks every setting, and does not touch the database. */
export function registerFunctions({
  processors,
  workflows,
  migrations,
  onFailure,
  logger,
  telemetry,
  credential,
  prefix,
  ...given
}: RegisterOptions): RegisteredFunctions {
  const environment = process.env;
  const appSettings = settingsIn(environment);
  const settings = parseSettings({ ...given, ...appSettings }, (name) =>
    name in given && !(name in appSettings) ? name : variableOf(name),
  );
  if (prefix !== undefined) requireUsablePrefix(prefix);
  refuseSqliteOnAzure(settings.connectionString, environment);
  const client = telemetry ?? applicationInsights(environment, credential);
  const database = createDatabase(settings.connectionString, { credential });
  const queue = createQueue({
    ...settings,
    database,
    processors,
    workflows,
    migrations,
    onFailure,
    logger,
    telemetry: client,
  });
  requireDrainToFit(queue, environment);

  const { wakeUpQueueName: queueName, maxWakeUps: most } = settings;
  const wakeUpOptions = { most, longestDrainMilliseconds: longestDrain(queue), credential, log: queue.log };
  const host = {
    queue,
    reporter: new Reporter(client),
    wakeUps: queueName ? new WakeUps({ queueName, ...wakeUpOptions }, environment) : undefined,
    functionName: (name: string) => (prefix ? `${prefix.replaceAll("/", "-")}-${name}` : name),
  };
  followInvocations();
  registerHttp(host, prefix);
  registerDrains(host);
  return { queue };
}

/**
 * Sends the library's logs to the invocation that caused them, and lets telemetry name it.
 * It is a hook so that it also covers the app's own functions, when they enqueue.
 */
function followInvocations(): void {
  app.hook.preInvocation((call) => {
    const { functionHandler, invocationContext: context } = call;
    const invocation = { logger: context, traceParent: context.traceContext?.traceParent };
    call.functionHandler = (...inputs) => inInvocation(invocation, () => functionHandler(...inputs));
  });
}
