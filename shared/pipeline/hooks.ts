import { unrecoverable } from "../basics/errors.js";
import { findJsonFault, type Json } from "../basics/json.js";
import type { Database } from "../database/database.js";
import type { Finished, Flushed, Lifecycle, OpenContext, Opened } from "../processor/lifecycle.js";
import type { Context, Processor } from "../processor/types.js";
import type { Positions } from "../store/bookkeeping.js";

const LARGEST_POSITION = 64 * 1024;

export interface Parts {
  source?: { lifecycle?: Lifecycle | undefined; transactional?: boolean | undefined } | undefined;
  sink?: { lifecycle?: Lifecycle | undefined; database?: Database | undefined } | undefined;
}

function checked(part: keyof Parts, position: Json | undefined): Json | undefined {
  if (position === undefined) return undefined;
  const fault = findJsonFault(position)?.message;
  const json = fault ? "" : JSON.stringify(position);
  if (fault || json.length > LARGEST_POSITION) {
    throw unrecoverable(`The ${part}'s position cannot be stored: ${fault ?? "it is over 64 KB"}.`);
  }
  // A copy, so that a hook which goes on changing its object does not change what is saved.
  return JSON.parse(json);
}

/** Calls the `lifecycle` hooks of one claim's source and sink, and keeps the positions that they save. */
export class Hooks {
  constructor(
    private readonly parts: Parts,
    public positions: Positions,
  ) {}

  get finishes(): boolean {
    return Boolean(this.parts.source?.lifecycle?.finish ?? this.parts.sink?.lifecycle?.finish);
  }

  async open(
    context: Context,
    processor: Processor,
    start: Pick<OpenContext, "cursor" | "offTheClock">,
  ): Promise<{ source: Opened; sink: Opened }> {
    const { concurrency = 1 } = processor;
    const transactional = processor.steps
      ? this.parts.source?.transactional !== false
      : Boolean(processor.transactional);
    const open = async (part: keyof Parts, more?: object): Promise<Opened> => {
      const given = { ...context, ...start, transactional, concurrency, position: this.positions[part], ...more };
      const opened: Opened = Object(await this.parts[part]?.lifecycle?.open?.(given));
      this.positions = moved(this.positions, part, opened);
      return opened;
    };
    const sink = await open("sink");
    const destination = {
      identity: sink.identity,
      database: this.parts.sink?.database ?? context.database,
      fateOf: processor.transform ? undefined : sink.fateOf,
    };
    return { sink, source: await open("source", this.parts.sink && { destination }) };
  }

  /** The positions to checkpoint, or undefined if the checkpoint is put off. They count only once it has landed. */
  async flush(context: Context, required: boolean): Promise<Positions | undefined> {
    let { positions } = this;
    for (const part of ["sink", "source"] as const) {
      const lifecycle = this.parts[part]?.lifecycle;
      if (!lifecycle?.flush) continue;
      // Once the sink has flushed, its position must be saved.
      const given = { ...context, position: positions[part], required: required || part === "source" };
      const flushed: Flushed = Object(await lifecycle.flush(given));
      if (flushed.later && given.required) throw unrecoverable(`The ${part} put off a checkpoint that was required.`);
      if (flushed.later) return undefined;
      positions = moved(positions, part, flushed);
    }
    return positions;
  }

  /**
   * The sink first: a source may let go of its records only once they are safe.
   * @param save checkpoints `positions` for a hook that has more to do, and says whether the claim has time for it.
   */
  async finish(
    context: Context,
    save: () => Promise<boolean>,
  ): Promise<"exhausted" | "yielded" | { startOver: string }> {
    for (const part of ["sink", "source"] as const) {
      for (;;) {
        const given = { ...context, position: this.positions[part] };
        const finished: Finished = Object(await this.parts[part]?.lifecycle?.finish?.(given));
        if (finished.startOver) return { startOver: finished.startOver };
        if (finished.again !== true) break;
        this.positions = moved(this.positions, part, finished);
        if (!(await save())) return "yielded";
      }
    }
    return "exhausted";
  }
}

function moved(positions: Positions, part: keyof Parts, { position }: Opened | Flushed | Finished): Positions {
  return position === undefined ? positions : { ...positions, [part]: checked(part, position) };
}

/** For hooks that are opened outside a claim, where no clock runs. */
export function atTheBeginning({ signal }: Context): Pick<OpenContext, "cursor" | "offTheClock"> {
  return { cursor: null, offTheClock: async (work) => void (await work(signal)) };
}
