import { z } from "zod";
import { describeProblems, problemsOf, SpillwayError } from "../basics/errors.js";
import { ncrontab } from "./ncrontab.js";

const PREFIX = "DataProcessing__";
const DAY_MILLISECONDS = 86_400_000;
const MOST_RECORDS = 1_000_000;

export const DEFAULT_CONNECTION_STRING = "sqlite:.spillway/app.db";

export const DEFAULT_BATCH_SIZES = { producerBatchSize: 100, consumerBatchSize: 10 };

/** The environment holds only text, so digits count as a number. */
function whole(least: number, most: number) {
  const rule = `Expected a whole number from ${least} to ${most}`;
  return z.preprocess(
    (value: number | string) => (typeof value === "string" && /^\s*-?\d+\s*$/.test(value) ? Number(value) : value),
    z.int(rule).min(least, rule).max(most, rule),
  );
}

// Short enough that the side tables' and constraints' suffixes still fit in an identifier.
const sqlName = z.string().regex(/^\w{1,80}$/, "Expected up to 80 letters, digits and underscores");

const settingsSchema = z
  .strictObject({
    connectionString: z.string().trim().min(1, "Expected a connection string").default(DEFAULT_CONNECTION_STRING),
    schemaName: sqlName.default("DataProcessor"),
    tableName: sqlName.default("DataTaskRequests"),
    queueSize: whole(1, MOST_RECORDS).default(5000),
    // Left unset, these three depend on the processor: ready sources bring their sizes, and the slice follows the timeout.
    producerBatchSize: whole(1, MOST_RECORDS).optional(),
    consumerBatchSize: whole(1, MOST_RECORDS).optional(),
    sliceMilliseconds: whole(0, 3_600_000).optional(),
    maxAttempts: whole(1, 1_000_000).default(3),
    maxCrashes: whole(0, 1_000_000).default(10),
    retryDelayMilliseconds: whole(0, DAY_MILLISECONDS).default(5000),
    dispatcherTimeoutMilliseconds: whole(1000, 3_600_000).default(60_000),
    lanes: whole(1, 256).default(4),
    drainSchedule: ncrontab.default("*/5 * * * * *"),
    drainBudgetMilliseconds: whole(1, 7 * DAY_MILLISECONDS).default(210_000),
    pollingIntervalMilliseconds: whole(1, DAY_MILLISECONDS).default(5000),
    drainTimeoutSeconds: whole(0, 86_400).default(30),
    unhealthyThreshold: whole(1, 1000).default(3),
    // Left unset, each is what the database has stored.
    outcomeRetentionDays: whole(0, 3650).optional(),
    undoRetentionDays: whole(0, 3650).optional(),
    wakeUpQueueName: z
      .string()
      .regex(/^(?=.{3,56}$)[a-z0-9]+(-[a-z0-9]+)*$/, "Expected 3 to 56 lower-case letters, digits and single hyphens")
      .optional(),
    maxWakeUps: whole(1, 1000).default(8),
  })
  .superRefine((settings, context) => {
    const refuse = (name: string, message: string) => context.addIssue({ code: "custom", path: [name], message });
    for (const name of ["producerBatchSize", "consumerBatchSize"] as const) {
      const size = settings[name] ?? DEFAULT_BATCH_SIZES[name];
      if (size > settings.queueSize) refuse(name, `${size} is above QueueSize, ${settings.queueSize}`);
    }
    if ((settings.sliceMilliseconds ?? 0) >= settings.dispatcherTimeoutMilliseconds) {
      refuse("sliceMilliseconds", "Expected less than DispatcherTimeoutMilliseconds");
    }
  });

export type Settings = z.output<typeof settingsSchema>;
export type TableNames = Pick<Settings, "schemaName" | "tableName">;

export const settingNames = Object.keys(settingsSchema.shape) as (keyof Settings)[];

export function variableOf(name: string): string {
  return PREFIX + name.charAt(0).toUpperCase() + name.slice(1);
}

export function parseSettings(input: object, label: (name: string) => string = (name) => name): Settings {
  const parsed = settingsSchema.safeParse(input);
  if (parsed.success) return parsed.data;
  const problems = problemsOf(parsed.error).map(({ field, message }) => ({ field: label(field), message }));
  throw new SpillwayError("invalid-settings", `Invalid settings. ${describeProblems(problems)}.`);
}

/** The `DataProcessing__` variables that are set, by setting name. Windows and Azure do not keep their case. */
export function settingsIn(environment: NodeJS.ProcessEnv): Record<string, string> {
  const known = new Map(settingNames.map((name) => [name.toLowerCase(), name]));
  const found = Object.entries(environment).flatMap(([variable, value]) => {
    const name = /^DataProcessing(?:__|:)(.*)$/i.exec(variable)?.[1];
    return name === undefined || value === undefined ? [] : [[known.get(name.toLowerCase()) ?? name, value]];
  });
  return Object.fromEntries(found);
}

export function readSettings(environment: NodeJS.ProcessEnv = process.env): Settings {
  return parseSettings(settingsIn(environment), variableOf);
}
