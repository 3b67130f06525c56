import { z } from "zod";
import { digestOf } from "../../basics/digest.js";
import { lenientJson } from "../../basics/json.js";
import { counted } from "../../basics/text.js";
import type { MaxChanged } from "../../processor/max-changed.js";
import type { StepContext, StepTaken } from "../../processor/steps.js";
import { followCounter } from "./create/counters.js";
import { parseCursor } from "./cursor.js";
import { placeOf } from "./databases.js";
import type { Mender } from "./mend/mender.js";
import type { Member } from "./mend/table-set.js";
import { discardBacklogs, judged } from "./run/backlog.js";
import { type Comparison, newRun, runSchema, sumOf, type TableWalk, totalOf } from "./run/cursor.js";
import { BY_ROWS, beginTable, findIn, goToNextTable } from "./run/finding.js";
import { goRoundAgain } from "./run/parts.js";
import { settle } from "./run/settling.js";
import { type Goal, Step } from "./run/step.js";
import { type Mark, markSchema, noteRefused, type SyncState, savedMarks, Unfinished } from "./sync-marks.js";
import type { SyncedTables } from "./synced-tables.js";

/** The rows that a run has changed in the copy, which then had all that the source had at `asOf`. */
export type Synced = { inserted: number; updated: number; deleted: number; asOf: string };

export interface SyncPolicy {
  /** Makes the copy, and adds the columns that it lacks. */
  create?: boolean | undefined;
  /** The most rows that a run may delete: a count, or a share such as "5%". By default half, and never every row. */
  maxDeleted?: MaxChanged | undefined;
  /** With `changedBy`: how often a run compares every row all the same. A day by default. */
  compareEveryMilliseconds?: number | undefined;
}

const DAY_MILLISECONDS = 86_400_000;

const syncRunSchema = runSchema.extend({
  /** A digest of the subjects. If they change, the run begins again. */
  of: z.string(),
  /** When the round began. */
  asOf: z.string(),
  /** For each table, once its walk has begun. */
  marks: z.array(markSchema.nullable()),
});
type SyncRun = z.output<typeof syncRunSchema>;

export const syncedOf = ({ missing, different, extra }: Comparison) => ({
  inserted: missing,
  updated: different,
  deleted: extra,
});

/** One step of a sync. */
export class SyncStep {
  readonly #run: SyncRun;
  readonly #step: Step;
  readonly #isFirst: boolean;
  readonly #unfinished: Unfinished;

  constructor(
    private readonly tables: SyncedTables,
    mender: Mender,
    private readonly policy: SyncPolicy,
    private readonly context: StepContext,
  ) {
    const { set, subjects } = tables;
    const of = digestOf(subjects.join(), 16);
    const stored = context.cursor === null ? undefined : parseCursor("syncTable", syncRunSchema, context.cursor);
    const fresh = { of, asOf: new Date().toISOString(), marks: subjects.map(() => null) };
    const run: SyncRun = stored?.of === of ? stored : { ...newRun(subjects.length), ...fresh, phase: "check" };
    const noted = new Set<Member>();
    const goal: Goal = {
      ...{ set, mender, isComparison: false, maxDeleted: policy.maxDeleted },
      onLeft: (table, { kind, key }) => kind === "extra" || noteRefused(run.marks, table, key),
      beforeDeferring: async (member) => {
        const place = set.members.indexOf(member);
        if (tables.changes[place] && !noted.has(member)) await this.#unfinished.add(subjects[place] as string);
        noted.add(member);
      },
    };
    this.#run = run;
    this.#isFirst = run !== stored;
    this.#step = new Step(goal, run, context);
    this.#unfinished = new Unfinished(context);
  }

  async take(): Promise<StepTaken> {
    const [run, step] = [this.#run, this.#step];
    if (this.#isFirst) await discardBacklogs(this.context);
    if (run.phase === "verdict") return this.#end();
    if (run.phase === "check") await this.#check();
    else if (run.phase === "find") await this.#find();
    else await settle(step);
    if (goRoundAgain(step)) run.asOf = new Date().toISOString();
    this.context.setResult(this.#result(false));
    const { read, written } = step.counts;
    return {
      nextCursor: JSON.stringify(run),
      readCount: read,
      completedCount: written,
      findings: step.findings,
      ...this.#totals(),
    };
  }

  /** Before the first write to a copy whose types do not vouch for every value, reads the values. */
  async #check(): Promise<void> {
    const { context, tables } = this;
    const run = this.#run;
    const saved = savedMarks(context);
    const isDoubtful = (member: Member, at: number) =>
      at >= run.table && member.writer.doubtful.length > 0 && !saved[`${tables.subjects[at]}`];
    run.table = tables.set.members.findIndex(isDoubtful);
    if (run.table < 0) {
      Object.assign(run, { phase: "find", table: 0, unmended: 0 });
      return this.#find();
    }
    const { pair, writer, table } = this.#step.memberAt(run.table);
    const { records, last } = await pair.original.page(
      run.walk?.by === "types" ? run.walk.after : null,
      "all",
      context,
    );
    for (const row of records) {
      const misfit = writer.misfitIn(row);
      if (misfit === undefined || ++run.unmended <= context.maxRejected) continue;
      const place = placeOf("copy", { database: tables.set.database }, context);
      throw await judged(
        `${place}: '${table.name}' cannot hold the row ${lenientJson(pair.keyOf(row))}, so nothing was written. ${misfit}.`,
        "maxRejected",
        context,
      );
    }
    run.walk = last ? { by: "types", after: last } : undefined;
    if (!last) run.table++;
  }

  async #find(): Promise<void> {
    const [run, step] = [this.#run, this.#step];
    const member = step.memberAt(run.table);
    run.walk = await findIn(step, member, run.walk ?? (await this.#beginTable(member)), this.tables.changes[run.table]);
    if (!run.walk) await goToNextTable(step);
    await step.store();
  }

  /** Fixes the table's next mark before any of its rows is read, and chooses between its changes and a comparison. */
  async #beginTable(member: Member): Promise<TableWalk> {
    const { context, tables, policy } = this;
    const run = this.#run;
    const [changes, subject] = [tables.changes[run.table], tables.subjects[run.table] as string];
    const saved = run.marks[run.table] ?? savedMarks(context)[subject];
    await beginTable(this.#step, member);
    const isEmpty = (await this.#step.rowsInCopy(member)) === 0;
    const age = Date.parse(run.asOf) - Date.parse(`${saved?.comparedAt}`);
    const isDue = !(age >= 0 && age < (policy.compareEveryMilliseconds ?? DAY_MILLISECONDS));
    const walk = await changes?.begin(saved?.mark && changes.column.isMark(saved.mark) ? saved.mark : null, context);
    const mayBeUnseen =
      tables.set.changesItself ||
      (walk && run.round === 1 && member.deferrable.length > 0 && (await this.#unfinished.has(subject)));
    const compares = !walk || !saved || walk.window.since === null || isEmpty || isDue || mayBeUnseen;
    run.marks[run.table] = { mark: walk?.window.mark ?? null, comparedAt: compares ? run.asOf : saved.comparedAt };
    if (compares) return BY_ROWS;
    changes?.warnIfUnindexed(context);
    for (const key of saved.refused ?? []) this.#step.postponeKey(member, { key, kind: "different" });
    return { by: "changes", changes: walk };
  }

  async #end(): Promise<StepTaken> {
    const { context, tables, policy } = this;
    const run = this.#run;
    if (run.unmended > context.maxRejected) {
      const place = placeOf("copy", { database: tables.set.database }, context);
      throw await judged(
        `${place}: ${counted(run.unmended, "row")} could not be synced, and \`maxRejected\` allows ${context.maxRejected}. The first is ${run.example}`,
        "maxRejected",
        context,
      );
    }
    for (const { pair } of tables.set.members) await followCounter(pair, policy.create ?? false, context);
    await discardBacklogs(context);
    const marks = tables.subjects.map((subject, at) => [subject, run.marks[at] as Mark]);
    context.setState({ asOf: run.asOf, tables: Object.fromEntries(marks) } satisfies SyncState);
    context.setResult(this.#result(true));
    for (const [at, { deferrable }] of tables.set.members.entries())
      if (tables.changes[at] && deferrable.length > 0) await this.#unfinished.delete(tables.subjects[at] as string);
    return { nextCursor: null, readCount: 0, completedCount: 0, ...this.#totals() };
  }

  #totals(): Pick<StepTaken, "totals" | "unlisted"> {
    const { phase, unmended, listed } = this.#run;
    // The check counts values that do not fit, and the run meets those again.
    const refused = phase === "check" ? 0 : unmended;
    return { totals: { ...syncedOf(totalOf(this.#run)), refused }, unlisted: refused - listed };
  }

  /** A run that has not ended well vouches for no time. */
  #result(isWhole: boolean) {
    const { members } = this.tables.set;
    const { tallies, asOf } = this.#run;
    const changed = tallies.flatMap(({ found }, at) =>
      sumOf(found) > 0 ? [[members[at]?.pair.name, syncedOf(found)]] : [],
    );
    return {
      ...syncedOf(totalOf(this.#run)),
      ...(isWhole && { asOf }),
      ...(members.length > 1 && { byTable: Object.fromEntries(changed) }),
    };
  }
}
