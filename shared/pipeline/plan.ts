import { unrecoverable } from "../basics/errors.js";
import type { Json } from "../basics/json.js";
import { keptJson } from "../basics/json.js";
import { handleOf } from "../database/database.js";
import { areOneDatabase } from "../database/open.js";
import type { Context } from "../processor/context.js";
import type { CountWords, OpenContext, Opened } from "../processor/lifecycle.js";
import type { Sink, Source, Walked } from "../processor/parts.js";
import type { Steps } from "../processor/steps.js";
import type { Processor } from "../processor/types.js";
import type { Origin, Positions } from "../store/bookkeeping.js";
import type { StoredTask } from "../store/task.js";
import type { Writes } from "../store/writes.js";

/** A processor's parts, opened. A run, a preview and every other look at a task's records begin with this. */
export interface Plan {
  /** Exactly one of these two, and `walked` is that one. */
  source: Source<unknown> | undefined;
  steps: Steps | undefined;
  walked: Walked;
  sink: Sink<unknown> | undefined;
  opened: Record<Part, Opened>;
  /** Undefined if neither the processor nor its sink has said, and pages are then not transactional. */
  transactional: boolean | undefined;
  /** The fields of the records that reach the sink, if they are known. */
  columns: readonly string[] | undefined;
  types: Opened["types"];
  /** What the sink or the steps write, by their own word. */
  writes: Writes;
  words: CountWords;
  origin: Origin;
  positions: Positions;
}

export type Part = "source" | "sink";

export interface Occasion {
  /** Only a run opens its sink. Anything else inspects it. */
  isRun: boolean;
  /** Undefined for a task that has not begun. */
  begun?: Pick<StoredTask, "cursor" | "sourceExhausted" | "positions" | "bookkeeping"> | undefined;
  offTheClock?: OpenContext["offTheClock"];
  mayRepeatWrites?: boolean | undefined;
}

export async function openPlan(
  processor: Processor,
  context: Context,
  { isRun, begun, offTheClock, mayRepeatWrites = false }: Occasion,
): Promise<Plan> {
  const steps = processor.steps && (await makePart("steps", processor, context));
  const source = steps ? undefined : await makePart("source", processor, context);
  const sink = processor.sink && (await makePart("sink", processor, context));
  const walked = (steps ?? source) as Walked;
  const { concurrency = 1 } = processor;
  const database = sink?.database ?? context.database;
  const isElsewhere = !areOneDatabase(handleOf(database), handleOf(context.database));
  if (processor.transactional && isElsewhere)
    throw unrecoverable("The sink writes to another database, so it cannot be transactional with the checkpoint.");

  const contextOf = (part: Part, transactional = false): OpenContext => ({
    ...context,
    transactional,
    concurrency,
    cursor: begun && !begun.sourceExhausted ? begun.cursor : null,
    hasEnded: begun?.sourceExhausted ?? false,
    mayRepeatWrites,
    position: begun?.positions[part],
    kept: begun?.bookkeeping.kept?.[part],
    offTheClock: offTheClock ?? (async (work) => void (await work(context.signal))),
  });
  const ofSink: Opened = Object(
    await sink?.lifecycle?.[isRun ? "open" : "inspect"]?.(contextOf("sink", processor.transactional)),
  );
  const bySink = (ofSink.transactional && concurrency === 1 && !isElsewhere) || undefined;
  const transactional = steps ? steps.transactional !== false : (processor.transactional ?? bySink);
  // What a transform makes of the source's fields cannot be known beforehand.
  const isDirect = !processor.transform;
  const destination = sink && {
    ...{ identity: ofSink.identity, database, fateOf: isDirect ? ofSink.fateOf : undefined },
    ...{ appends: ofSink.appends, holdsBack: ofSink.publish !== undefined },
  };
  const ofSource: Opened = Object(
    await walked.lifecycle?.open?.({ ...contextOf("source", transactional), destination }),
  );
  if (ofSource.lock === true && !transactional)
    throw unrecoverable("A source that reads under lock needs transactional.");

  return {
    ...{ source, steps, walked, sink, transactional },
    opened: { source: ofSource, sink: ofSink },
    columns: isDirect ? ofSource.columns : undefined,
    types: isDirect ? ofSource.types : undefined,
    writes: steps ? declared(transactional ? ofSource.repeatable : true) : sink ? declared(ofSink.repeatable) : "none",
    words: {
      ...(steps ? { completed: "changed", dropped: "unchanged" } : { completed: sink ? "written" : "handled" }),
      nothing: "It found no records.",
      ...ofSource.words,
      ...ofSink.words,
    },
    origin: {
      version: processor.version,
      source: ofSource.identity,
      sink: ofSink.identity,
      options: { source: ofSource.options, sink: ofSink.options },
      notes: { ...ofSource.notes, ...ofSink.notes },
    },
    positions: moved(moved(begun?.positions ?? {}, "sink", ofSink), "source", ofSource),
  };
}

function declared(repeatable: Opened["repeatable"]): Writes {
  if (repeatable === undefined) return "undeclared";
  return repeatable === "from-start" ? "restartable" : repeatable ? "repeatable" : "once";
}

/** The positions, with the one that a hook has given. */
export function moved(
  positions: Positions,
  part: Part | "survey",
  { position }: { position?: Json | undefined },
): Positions {
  if (position === undefined) return positions;
  // A copy, so that a hook which goes on changing its object does not change what is saved.
  const json = keptJson(position, (why) => unrecoverable(`The ${part}'s position cannot be stored: ${why}.`));
  return { ...positions, [part]: JSON.parse(json) };
}

export const lifecycleOf = ({ walked, sink }: Plan, part: Part) => (part === "sink" ? sink : walked)?.lifecycle;

interface Made {
  source: Source<unknown>;
  sink: Sink<unknown>;
  steps: Steps;
}

const METHODS = { source: "fetch", sink: "write", steps: "step" };

/** A processor may give each of these as it is, or as a function of the context. */
export async function makePart<Name extends keyof Made>(
  name: Name,
  processor: Processor,
  context: Context,
): Promise<Made[Name]> {
  const given: unknown = processor[name];
  const part = typeof given === "function" ? await given.call(processor, context) : given;
  if (typeof part?.[METHODS[name]] !== "function") {
    throw unrecoverable(`${name} must be, or return, an object with ${METHODS[name]}.`);
  }
  return part;
}
