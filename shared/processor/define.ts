import { z } from "zod";
import { describeProblems, problemsOf, SpillwayError } from "../basics/errors.js";
import { isStorable } from "../basics/text.js";
import { scheduleSchema } from "../settings/schedule.js";
import type { Naming } from "./required-parameters.js";
import type { OneKindOfWork, Processor, ProcessorDefinition } from "./types.js";

/** The queue's settings that a processor may set for itself. The settings schema checks their values. */
export const OVERRIDES = [
  "queueSize",
  "producerBatchSize",
  "consumerBatchSize",
  "maxAttempts",
  "maxCrashes",
  "retryDelayMilliseconds",
  "dispatcherTimeoutMilliseconds",
  "sliceMilliseconds",
] as const;

const isFunction = (value: unknown) => typeof value === "function";
const callback = z.custom(isFunction, "Expected a function").optional();
const having = (method: string) => (value: unknown) => isFunction((value as Record<string, unknown> | null)?.[method]);
const madeOrMaker = (method: string) =>
  z.custom((value) => isFunction(value) || having(method)(value), `Expected { ${method} }, or a function`).optional();
const name = (longest: number) =>
  z
    .string()
    .min(1)
    .max(longest)
    .refine((text) => isStorable(text) && text === text.trim(), "Expected text with no space at either end");

const definitionSchema = z
  .strictObject({
    recordType: name(256),
    version: z.int().optional(),
    parameters: z.custom(having("safeParseAsync"), "Expected a zod schema").optional(),
    title: z
      .custom((value) => typeof value === "string" || isFunction(value), "Expected text, or a function")
      .optional(),
    needed: callback,
    setup: callback,
    throttle: callback,
    source: madeOrMaker("fetch"),
    transform: callback,
    handle: callback,
    sink: madeOrMaker("write"),
    run: callback,
    steps: madeOrMaker("step"),
    transactional: z.boolean().optional(),
    concurrency: z.int().min(1).optional(),
    transientRetry: z
      .strictObject({ times: z.int().min(0), delayMilliseconds: z.number().min(0).max(3_600_000), when: callback })
      .optional(),
    resetAttemptsOnProgress: z.boolean().optional(),
    maxRejected: z.union([z.int().min(0), z.literal(Infinity)], "Expected a whole number from 0").optional(),
    pool: z.strictObject({ name: name(128), limit: z.int().min(1).max(1000) }).optional(),
    maxRecordsPerSecond: z.number().positive().optional(),
    schedule: scheduleSchema.optional(),
    exclusive: z
      .custom((value) => typeof value === "boolean" || isFunction(value), "Expected true, or a function")
      .optional(),
    wraps: z
      .strictObject({
        recordType: name(256),
        processor: z.unknown().optional(),
        wrap: z.custom(isFunction, "Expected a function"),
      })
      .optional(),
    ...Object.fromEntries(OVERRIDES.map((setting) => [setting, z.number().optional()])),
  })
  .superRefine(({ source, transform, handle, sink, run, steps, transactional, concurrency = 1 }, context) => {
    const refuse = (field: string, message: string) => context.addIssue({ code: "custom", path: [field], message });
    if (run && (source || transform || handle || sink)) refuse("run", "It stands instead of a source and a handler");
    if (steps && (source || transform || handle || sink || run))
      refuse("steps", "They stand instead of a source, a handler and run");
    if (steps && transactional === false)
      refuse("transactional", "Each of the steps commits with its checkpoint, so leave it out");
    if (!run && !steps && !source) refuse("source", "Expected a source, or run, or steps");
    if (!run && !steps && !handle === !sink) refuse("handle", "Expected exactly one of handle and sink");
    if ((transactional || steps) && concurrency > 1)
      refuse("concurrency", "A transactional page has one connection, so use 1");
  });

export function invalidProcessor(recordType: unknown, reason: string): SpillwayError {
  return new SpillwayError("invalid-processor", `Processor '${String(recordType)}' is invalid. ${reason}`);
}

/** In words. Undefined if it is a sound processor. */
export function faultsIn(definition: unknown): string | undefined {
  const { error } = definitionSchema.safeParse(definition);
  return error && describeProblems(problemsOf(error));
}

export function checkProcessor(definition: unknown): asserts definition is Processor {
  const faults = faultsIn(definition);
  if (faults) throw invalidProcessor((definition as Processor | null)?.recordType, `${faults}.`);
}

export function defineProcessor<
  Parameters = unknown,
  Input = unknown,
  Scope = undefined,
  Item = never,
  Output = Item,
  Fields extends keyof Processor = keyof Processor,
>(
  definition: ProcessorDefinition<Parameters, Input, Scope, Item, Output> &
    Naming<Fields> &
    NoInfer<OneKindOfWork<Fields>>,
): Processor<Input> {
  const processor: unknown = { ...definition };
  checkProcessor(processor);
  return Object.freeze(processor) as Processor<Input>;
}
