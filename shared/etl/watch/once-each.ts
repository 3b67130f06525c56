import { randomBytes } from "node:crypto";
import { SpillwayError } from "../../basics/errors.js";
import { counted } from "../../basics/text.js";
import type { Context } from "../../processor/context.js";
import type { FlushContext, OpenContext } from "../../processor/lifecycle.js";
import type { Page, Source } from "../../processor/parts.js";
import { READY_BATCH_SIZE } from "../parts/options.js";
import type { Watch } from "./arrivals.js";
import type { ContentCheck } from "./content-check.js";
import { type Load, LoadedRecords, type Notes, type Plan } from "./loaded-records.js";
import { MarkSet, markOf } from "./record-marks.js";

/** Of the loads before a name's last, the newest are remembered, up to these. */
const REMEMBERED = { loads: 200, records: 5_000_000 };
/** So that a plan fits its entry. */
const MOST_GAPS = 1000;

interface MarkedPage extends Page<unknown> {
  /** Of each record as it was fetched, since a transform may change it. */
  marks: number[];
}

const withLoad = (loads: Load[], id: string, load: Load | null) => [
  ...loads.filter((each) => each.id !== id),
  ...(load ? [load] : []),
];

/** For a sink that inserts: keeps one task from adding a record that an earlier content of its name has added. */
export class OnceEach {
  #plan: Plan | undefined;

  private constructor(
    private readonly watch: Watch,
    private readonly check: ContentCheck,
    private readonly holdsBack: boolean,
    plan: Plan | undefined,
  ) {
    this.#plan = plan;
  }

  static async open(watch: Watch, check: ContentCheck, context: OpenContext): Promise<OnceEach> {
    const { plan } = await new LoadedRecords(context, watch.recordType, check.order.name).read();
    const goesOn = plan?.taskId === context.taskId && (context.cursor !== null || context.hasEnded);
    return new OnceEach(watch, check, context.destination?.holdsBack ?? false, goesOn ? plan : undefined);
  }

  get isPlanned(): boolean {
    return this.#plan !== undefined;
  }

  /** Reads the content through if the name has had loads, to find which of its records to leave out. */
  async plan(source: Source<unknown>, context: OpenContext): Promise<void> {
    const { version } = this.check.order;
    const store = this.#storeIn(context);
    const notes = await store.read();
    // A task starts over only once its rows have been taken back, or may be repeated.
    const own = notes.plan?.taskId === context.taskId ? notes.plan : undefined;
    const earlier = own ? withLoad(notes.loads, own.load.id, own.before) : notes.loads;
    const { held, repeated, skipped } = await this.#compare(earlier, source, context);
    const kept = context.mayRepeatWrites
      ? earlier.filter((load) => !held.includes(load) && !repeated.includes(load))
      : earlier;
    const before = context.mayRepeatWrites ? null : (held.at(-1) ?? null);
    const fresh = { id: randomBytes(9).toString("base64url"), pieces: 0, records: 0, setAside: 0 };
    const load = { ...(before ?? fresh), version, isPartial: (context.cursor !== null && !own) || undefined };
    const loads = remembered(kept, before);
    this.#plan = { taskId: context.taskId, skipped: context.mayRepeatWrites ? [] : skipped, before, load };
    for (const old of kept)
      if (!loads.includes(old)) await this.check.history.forgetRecordsOf(this.check.order.name, old.version);
    await store.save({ loads, plan: this.#plan });
    for (const old of notes.loads) if (!loads.some(({ id }) => id === old.id)) await store.deleteMarksOf(old);
  }

  withoutLoaded(page: Page<unknown>): MarkedPage {
    const skipped = this.#plan?.skipped ?? [];
    const { positions = [] } = page;
    const near = skipped.filter(([first, last]) => first <= (positions.at(-1) ?? 0) && last >= (positions[0] ?? 0));
    const isNew = (_: unknown, index: number) =>
      !near.some(([first, last]) => (positions[index] as number) >= first && (positions[index] as number) <= last);
    const rest = near.length > 0 ? { records: page.records.filter(isNew), positions: positions.filter(isNew) } : page;
    return { ...page, ...rest, marks: rest.records.map(markOf) };
  }

  /** In the page's transaction. What is saved is read again each time, since an earlier try may have rolled back. */
  async notePage(context: FlushContext): Promise<void> {
    const { fetched, rejected = [] } = context.page ?? {};
    const { marks, positions } = Object(fetched) as Partial<MarkedPage>;
    if (!this.#plan || (marks?.length ?? 0) + rejected.length === 0) return;
    const setAside = new Set(rejected.map(({ position }) => position));
    // Only the step that writes what was held back has no page of the source's.
    if (!marks) return this.#update(context, false, (store, load) => store.takeBack(load, setAside));
    const isWritten = (_: unknown, index: number) => !setAside.has(positions?.[index] as number);
    const held = this.holdsBack ? positions?.filter(isWritten) : undefined;
    await this.#update(context, !this.holdsBack, (store, load) =>
      store.add(load, marks.filter(isWritten), rejected.length, held),
    );
  }

  /** Records that were held back count as loaded only now. */
  async notePublished(context: Context): Promise<void> {
    if (!this.#plan) return;
    await this.#update(context, true, async (store, load) => {
      if (this.holdsBack) await store.deletePositionsOf(load);
      return load;
    });
  }

  async #update(
    context: Context,
    isLoaded: boolean,
    change: (store: LoadedRecords, load: Load) => Promise<Load>,
  ): Promise<void> {
    const store = this.#storeIn(context);
    const { loads, plan }: Notes = await store.read();
    if (plan?.taskId !== context.taskId) return;
    const load = await change(store, plan.load);
    await store.save({
      loads: isLoaded && load.records > 0 ? withLoad(loads, load.id, load) : loads,
      plan: { ...plan, load },
    });
  }

  /** Which loads the content holds whole, and which in part. Throws unless it is safe to go on, or has been allowed. */
  async #compare(loads: Load[], source: Source<unknown>, context: OpenContext) {
    const { name, hasUnnoted } = this.check.order;
    const { marks, positions } = loads.length > 0 ? await readThrough(source, context) : { marks: [], positions: [] };
    const content = new MarkSet(marks);
    const [held, repeated] = [[] as Load[], [] as Load[]];
    for (const load of loads.toReversed()) {
      let found = 0;
      for await (const some of this.#storeIn(context).marksOf(load))
        for (const mark of some) found += Number(content.match(mark));
      if (found > 0) (found === load.records && !load.isPartial ? held : repeated).unshift(load);
    }
    const runs = content.matchedRuns();
    const matched = runs.reduce((sum, [first, last]) => sum + last - first + 1, 0);
    // Only a record that was set aside, and has been mended, may be new and stand among the loaded ones.
    const newAmongThem = (runs.at(-1)?.[1] ?? -1) + 1 - matched;
    const mayBeMended = held.reduce((sum, { setAside }) => sum + setAside, 0);
    const goesOn =
      repeated.length === 0 &&
      newAmongThem <= mayBeMended &&
      runs.length <= MOST_GAPS &&
      positions.length === marks.length;
    const refusal =
      matched > 0
        ? !goesOn &&
          `'${name}' has ${counted(matched, "record")} that its earlier content has inserted, and does not simply go on after those.`
        : hasUnnoted &&
          context.cursor === null &&
          `'${name}' is, or begins with, content that was loaded with no note of its records.`;
    if (refusal && !context.mayRepeatWrites) {
      throw new SpillwayError(
        "repeats-writes",
        `${refusal} Upload only the new records, or delete the earlier rows and retry the task with \`repeatWrites\`.`,
        { options: ["repeatWrites"] },
      );
    }
    const skipped = runs.map(([first, last]) => [positions[first], positions[last]] as [number, number]);
    return { held, repeated, skipped };
  }

  #storeIn(context: Context): LoadedRecords {
    return new LoadedRecords(context, this.watch.recordType, this.check.order.name);
  }
}

async function readThrough(source: Source<unknown>, context: Context) {
  const [marks, positions] = [[] as number[], [] as number[]];
  let cursor: string | null = null;
  do {
    context.signal.throwIfAborted();
    const page: Page<unknown> = await source.fetch({ ...context, cursor, limit: READY_BATCH_SIZE });
    for (const record of page.records) marks.push(markOf(record));
    for (const position of page.positions ?? []) positions.push(position);
    cursor = page.nextCursor;
  } while (cursor !== null);
  return { marks, positions };
}

/** @param needed stays, however old it is. */
function remembered(loads: Load[], needed: Load | null): Load[] {
  let records = 0;
  const isKept = (load: Load, age: number) => {
    records += age === 0 ? 0 : load.records;
    return load === needed || (age < REMEMBERED.loads && records <= REMEMBERED.records);
  };
  return loads.toReversed().filter(isKept).reverse();
}
