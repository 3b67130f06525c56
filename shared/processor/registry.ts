import type { z } from "zod";
import { messageOf, UnknownRecordTypeError } from "../basics/errors.js";
import { findJsonFault } from "../basics/json.js";
import { parseSettings, type Settings } from "../settings/settings.js";
import type { Context } from "./context.js";
import { checkProcessor, invalidProcessor, OVERRIDES } from "./define.js";
import type { Processor } from "./types.js";

/** Conditions on a task that lie outside its processor. Each is given a context with no scope, and may throw as that may. */
export interface Conditions {
  /** First in each claim. It says whether the work is needed, or with undefined leaves that to the processor. */
  beforeWork(context: Context): Promise<boolean | undefined>;
  /** In each claim that finds the work done. On false the task yields, and is asked again. */
  beforeCompletion(context: Context, work: { wasNeeded: boolean; mayStartOver: boolean }): Promise<boolean>;
}

/** A processor that the queue adds by itself. */
export type BuiltIn = Pick<Registration, "processor" | "keepsReceipts" | "conditions">;

export interface Registration {
  processor: Processor;
  /** The queue's settings with the processor's overrides. */
  settings: Settings & { sliceMilliseconds: number };
  /** That its task has completed is recorded for good. */
  keepsReceipts?: boolean | undefined;
  /** Spillway's own, which no list of record types shows, and no request may name. */
  isBuiltIn?: boolean | undefined;
  conditions?: Conditions | undefined;
}

// SQL Server ignores trailing spaces when it compares, so a row that it matches must match here too.
const keyOf = (recordType: string) => recordType.trimEnd().toLowerCase();

export class Registry {
  readonly #byKey = new Map<string, Registration>();

  #runnable: Set<string> | undefined;
  #onFailure: string | undefined;
  /** This host has not been given the app's processors, so a record type that it lacks may well have one. */
  isPartial = false;

  constructor(processors: readonly Processor[], settings: Settings, builtIn: readonly BuiltIn[] = []) {
    if (!Array.isArray(processors)) throw new TypeError("Expected `processors` to be an array of processors.");
    const entries = [
      ...builtIn.map((entry) => ({ ...entry, isBuiltIn: true })),
      ...processors.map((processor) => ({ processor })),
    ];
    for (const entry of entries) {
      const { processor } = entry;
      checkProcessor(processor);
      this.#refuseClashes(processor);
      this.#byKey.set(keyOf(processor.recordType), { ...entry, settings: settingsFor(processor, settings) });
    }
    for (const { processor } of entries) this.#applyWrapping(processor, settings);
  }

  /** Those whose tasks a drain takes. */
  get runnable(): Registration[] {
    return [...this.#byKey].flatMap(([key, entry]) => (this.#runnable?.has(key) === false ? [] : entry));
  }

  get all(): Registration[] {
    return [...this.#byKey.values()];
  }

  get recordTypes(): string[] {
    return this.all.flatMap(({ processor, isBuiltIn }) => (isBuiltIn ? [] : processor.recordType));
  }

  find(recordType: string): Registration | undefined {
    return this.#byKey.get(keyOf(recordType));
  }

  require(recordType: string): Registration {
    const found = this.find(recordType);
    if (!found || found.isBuiltIn) throw new UnknownRecordTypeError(recordType, this.recordTypes);
    return found;
  }

  get onFailure(): Registration | undefined {
    return this.#onFailure === undefined ? undefined : this.find(this.#onFailure);
  }

  tellOfFailures(recordType: string): void {
    const { parameters } = this.require(recordType).processor;
    if (parameters) requireStorableDefaults(recordType, parameters, "It is `onFailure`");
    this.#onFailure = recordType;
  }

  /** For a command, which runs its own tasks and no others. */
  runOnly(recordTypes: readonly string[]): void {
    this.#runnable = new Set(recordTypes.map(keyOf));
  }

  keepReceiptsOf(recordType: string): void {
    this.require(recordType).keepsReceipts = true;
  }

  #applyWrapping({ recordType, wraps }: Processor, settings: Settings): void {
    if (!wraps) return;
    const { processor: inner, isBuiltIn } = this.find(wraps.recordType) ?? {};
    if (!inner || isBuiltIn)
      throw invalidProcessor(recordType, `It needs '${wraps.recordType}'. Add that to the processors.`);
    const processor = wraps.wrap(inner);
    checkProcessor(processor);
    if (processor.recordType !== inner.recordType)
      throw invalidProcessor(recordType, `Its wrap must keep the record type '${inner.recordType}'.`);
    this.#byKey.set(keyOf(inner.recordType), { processor, settings: settingsFor(processor, settings) });
  }

  #refuseClashes({ recordType, pool, schedule, parameters }: Processor): void {
    if (this.find(recordType)) throw invalidProcessor(recordType, "Another processor has the same record type.");
    if (
      pool &&
      this.all.some(({ processor }) => processor.pool?.name === pool.name && processor.pool.limit !== pool.limit)
    ) {
      throw invalidProcessor(recordType, `Another processor gives the pool '${pool?.name}' a different limit.`);
    }
    if (schedule && parameters) requireStorableDefaults(recordType, parameters, "It has a schedule");
  }
}

function requireStorableDefaults(recordType: string, parameters: z.ZodType, because: string): void {
  const parsed = parameters.safeParse(parameters.safeParse(undefined).success ? undefined : {});
  if (!parsed.success) throw invalidProcessor(recordType, `${because}, so each of its parameters needs a default.`);
  const fault = parsed.data === undefined ? undefined : findJsonFault(parsed.data, ["parameters"]);
  if (fault)
    throw invalidProcessor(recordType, `The default of ${fault.path.join(".")} cannot be stored: ${fault.message}.`);
}

function settingsFor(processor: Processor, queue: Settings): Registration["settings"] {
  const overrides = OVERRIDES.filter((name) => processor[name] !== undefined).map((name) => [name, processor[name]]);
  try {
    const settings = parseSettings({ ...queue, ...Object.fromEntries(overrides) });
    const sliceMilliseconds = settings.sliceMilliseconds ?? Math.floor(settings.dispatcherTimeoutMilliseconds / 2);
    return { ...settings, sliceMilliseconds };
  } catch (error) {
    throw invalidProcessor(processor.recordType, messageOf(error));
  }
}
