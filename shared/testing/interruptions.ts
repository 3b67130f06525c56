import { unrecoverable } from "../basics/errors.js";
import { makePart } from "../pipeline/plan.js";
import { carryOut } from "../processor/carry-out.js";
import type { Context } from "../processor/context.js";
import type { FetchContext, Page, Source } from "../processor/parts.js";
import { RetryLater } from "../processor/signals.js";
import type { Steps } from "../processor/steps.js";
import type { Processor } from "../processor/types.js";

interface Interrupting {
  limits: readonly number[];
  replay: boolean;
  maxPages: number;
}

/** Follows the last record of a page that is to be cut off. The claim ends when its turn comes. */
const CUT = Symbol("cut");

const interruption = () => new RetryLater({ at: 0 });

/** Wraps a processor so that each claim gets one page. It uses only what any processor may do. */
export class Interruptions {
  /** By task and cursor, since a processor that asks to run later meets its page once more. */
  readonly #recordsByPage = new Map<string, readonly unknown[]>();
  /** The current claim is handling a page for the second time. */
  replaying = false;
  #pages = 0;
  #steps = 0;
  /** The tasks whose next page has been cut off once. */
  readonly #cutOff = new Set<string>();

  constructor(private readonly plan: Interrupting) {}

  get records(): unknown[] {
    return [...this.#recordsByPage.values()].flat();
  }

  /** Grows for as long as the task gets somewhere. */
  get pagesMet(): number {
    return this.#recordsByPage.size + this.#steps;
  }

  applyTo(processor: Processor): Processor {
    const {
      source: _source,
      transform,
      handle,
      sink,
      run,
      steps,
      schedule: _schedule,
      maxRecordsPerSecond: _rate,
      ...rest
    } = processor;
    if (run) return { ...rest, run: (context) => this.#runTwice(run, context) };
    if (steps)
      return { ...rest, steps: async (context) => this.#oneStepOf(await makePart("steps", processor, context)) };
    return {
      ...rest,
      source: async (context) => this.#onePageOf(await makePart("source", processor, context)),
      transform: transform && ((record, context) => (record === CUT ? CUT : transform(record, context))),
      handle:
        handle && ((record, context) => (record === CUT ? Promise.reject(interruption()) : handle(record, context))),
      sink:
        sink &&
        (async (context) => {
          const real = await makePart("sink", processor, context);
          return {
            batchSize: real.batchSize,
            database: real.database,
            lifecycle: real.lifecycle,
            async write(records, context) {
              const own = records.filter((record) => record !== CUT);
              const result = own.length > 0 ? await real.write(own, context) : undefined;
              if (own.length < records.length) throw interruption();
              return result;
            },
          };
        }),
    };
  }

  /** True the first time that a task comes to a page, unless nothing is to be replayed. */
  #shouldCut({ taskId }: Context): boolean {
    this.replaying = this.#cutOff.delete(taskId);
    if (this.replaying || !this.plan.replay) return false;
    this.#cutOff.add(taskId);
    return true;
  }

  async #runTwice(run: NonNullable<Processor["run"]>, context: Context): Promise<void> {
    const cut = this.#shouldCut(context);
    await run(context);
    if (cut) throw interruption();
  }

  #limit({ limit }: FetchContext): number {
    const { limits, maxPages } = this.plan;
    if (this.#pages >= maxPages) throw unrecoverable(`The source has given ${maxPages} pages and no null cursor.`);
    return limits[this.#pages % limits.length] ?? limit;
  }

  #oneStepOf(steps: Steps): Steps {
    let taken = false;
    return {
      ...steps,
      step: async (context) => {
        if (taken) throw interruption();
        // The smaller one, so that halving a range still finds its bad row.
        const result = await carryOut(
          await steps.step({ ...context, limit: Math.min(context.limit, this.#limit(context)) }),
          context.database,
        );
        if ("retryWith" in result) return result;
        if (this.#shouldCut(context)) throw interruption();
        taken = true;
        this.#pages++;
        this.#steps++;
        return result;
      },
    };
  }

  #onePageOf(source: Source<unknown>): Source<unknown> {
    let first: { cursor: string | null; limit: number; cut: boolean } | undefined;
    return {
      count: source.count?.bind(source),
      split: source.split?.bind(source),
      lifecycle: source.lifecycle,
      fetch: async (context) => {
        // A page that is read under lock is fetched again after each rollback.
        if (first && first.cursor !== context.cursor) throw interruption();
        const limit = first?.limit ?? this.#limit(context);
        const page = await source.fetch({ ...context, limit });
        // The pipeline has the better message for a malformed page.
        if (!Array.isArray(page?.records)) return page;
        first ??= { cursor: context.cursor, limit, cut: this.#notePage(page, context) };
        return first.cut ? { ...page, records: [...page.records, CUT] } : page;
      },
    };
  }

  /** True if the page is to be cut off. */
  #notePage(page: Page<unknown>, context: FetchContext): boolean {
    const cut = this.#shouldCut(context);
    // The first sight of a page is the one to keep: a handler may change what the source finds the second time.
    if (!this.replaying) this.#recordsByPage.set(`${context.taskId} ${context.cursor}`, [...page.records]);
    if (!cut) this.#pages++;
    return cut;
  }
}
