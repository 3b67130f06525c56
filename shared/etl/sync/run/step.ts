import { groupBy } from "../../../basics/collections.js";
import { lenientJson } from "../../../basics/json.js";
import { shorten } from "../../../basics/text.js";
import type { Row } from "../../../database/driver.js";
import type { MaxChanged } from "../../../processor/max-changed.js";
import type { Rejection } from "../../../processor/parts.js";
import type { StepContext } from "../../../processor/steps.js";
import { RefusedDeletion } from "../copy-notes.js";
import { describe } from "../differences.js";
import type { Mender } from "../mend/mender.js";
import type { Member, Repair, TableSet } from "../mend/table-set.js";
import { judged, keyIn, pushed, type Waiting } from "./backlog.js";
import type { Run, Tally } from "./cursor.js";
import { refusalToDelete } from "./deletion-limit.js";

/** What a run is for. */
export interface Goal {
  set: TableSet;
  /** Undefined if it only compares. */
  mender: Mender | undefined;
  /** Every difference is counted and listed. Otherwise those that were mended are counted, and the rest listed. */
  isComparison: boolean;
  maxDeleted?: MaxChanged | undefined;
  /** Is told of each difference that is only compared, of each that is left in the end, and before any NULL of its own is written. */
  onDifference?(repair: Repair): void;
  onLeft?(table: number, waiting: Waiting): void;
  beforeDeferring?(member: Member): Promise<void>;
}

const MOST_LISTED = 1000;
const LONGEST_REASON = 500;

/** One step of a run. It moves `run` on, and gathers what its checkpoint is to hold. */
export class Step {
  /** Rows walked, differences met among them, and rows written. */
  readonly counts = { read: 0, unequal: 0, written: 0 };
  readonly findings: Omit<Rejection, "position">[] = [];
  readonly #postponed: { member: Member; waiting: Waiting }[] = [];

  constructor(
    readonly goal: Goal,
    readonly run: Run,
    readonly context: StepContext,
  ) {}

  memberAt(table: number): Member {
    return this.goal.set.members[table] as Member;
  }

  tallyOf(member: Member): Tally {
    return this.run.tallies[this.goal.set.members.indexOf(member)] as Tally;
  }

  roundOf(member: Member): NonNullable<Tally["round"]> {
    const tally = this.tallyOf(member);
    tally.round ??= { extras: 0, deleted: 0, inserted: 0 };
    return tally.round;
  }

  /** The rows that the copy had when this was first asked in the round. */
  async rowsInCopy(member: Member): Promise<number> {
    const { walked } = member.pair.copy;
    const round = this.roundOf(member);
    round.rows ??= await walked.count(this.context, walked.where);
    return round.rows;
  }

  /** Fails the task if the copy may not lose so many rows in this round. @param more rows that it has gained since the round began. */
  async requireToDelete(member: Member, going: number, more = 0): Promise<void> {
    if (going === 0) return;
    const { deleted } = this.roundOf(member);
    const refused = new RefusedDeletion(member.pair, this.context);
    const before = Math.min(await this.rowsInCopy(member), await refused.rowsThen());
    // Rows that this round has inserted may have gone from the source again, and not all of those were counted.
    const rows = Math.max(before + more, going);
    const earlier = this.tallyOf(member).found.extra - deleted;
    const refusal = await refusalToDelete(this.goal.maxDeleted, { table: member.table.name, rows, going, earlier });
    const done = totalDeleted(this.run) === 0 ? "Nothing was deleted. " : "";
    if (refusal && before > 0) await refused.note(before);
    if (refusal) throw await judged(done + refusal, "maxDeleted", this.context);
  }

  /** Mends what it can of one table's repairs, and postpones the rest. */
  async mend(repairs: Repair[], isBegun: (repair: Repair) => boolean = () => false): Promise<void> {
    const [first] = repairs;
    if (!first) return;
    const beforeDeferring = async () => this.goal.beforeDeferring?.(first.member);
    const { done, begun, refused } = await (this.goal.mender as Mender).mend(repairs, this.context, beforeDeferring);
    for (const repair of [...done, ...begun]) this.noteMended(repair, isBegun(repair));
    for (const repair of begun) this.postpone(repair, { isBegun: true });
    for (const { repair, reason } of refused) {
      const why = this.goal.isComparison
        ? `${describe(repair.member.pair, repair)} It could not be mended: ${reason}`
        : reason;
      this.postpone(repair, { why: shorten(why, LONGEST_REASON), isBegun: isBegun(repair) || undefined });
    }
  }

  noteMended(repair: Repair, isCounted: boolean): void {
    const { member, kind, met } = repair;
    this.run.hasMoved = true;
    if (isCounted) return;
    this.#count(member, kind, 1);
    if (this.goal.isComparison) this.#list(member, met, `${describe(member.pair, repair)} It was mended.`);
  }

  noteInserted(member: Member, rows: readonly Row[]): void {
    const from = member.pair.original;
    const listed = this.goal.isComparison ? rows.slice(0, Math.max(0, MOST_LISTED - this.run.listed)) : [];
    for (const met of listed)
      this.noteMended({ member, kind: "missing", met, from, original: met, copy: undefined }, false);
    this.#count(member, "missing", rows.length - listed.length);
  }

  /** For a difference that stays. */
  noteLeft(member: Member, row: Row, { kind, why = "", isBegun }: Omit<Waiting, "key">): void {
    const { run } = this;
    if (this.goal.isComparison && !isBegun) this.tallyOf(member).found[kind]++;
    this.#list(member, row, why);
    run.unmended++;
    run.example ??= shorten(`${lenientJson(this.#recordOf(member, row))}: ${why}`, LONGEST_REASON);
  }

  postpone({ member, kind, original, copy }: Repair, notes: Pick<Waiting, "why" | "isBegun"> = {}): void {
    this.postponeKey(member, { key: keyIn(member.pair, (original ?? copy) as Row), kind, ...notes });
  }

  postponeKey(member: Member, waiting: Waiting): void {
    this.#postponed.push({ member, waiting });
  }

  /** Adds what has been postponed to the backlog. */
  async store(): Promise<void> {
    for (const [member, own] of groupBy(this.#postponed.splice(0), ({ member }) => member)) {
      const entry = { table: this.goal.set.members.indexOf(member), rows: own.map(({ waiting }) => waiting) };
      this.run.waiting = await pushed(this.run.waiting, entry, this.context);
    }
  }

  #count(member: Member, kind: Repair["kind"], rows: number): void {
    this.counts.written += rows;
    this.tallyOf(member).found[kind] += rows;
    if (kind !== "different") this.roundOf(member)[kind === "extra" ? "deleted" : "inserted"] += rows;
  }

  #list(member: Member, row: Row, error: string): void {
    if (this.run.listed >= MOST_LISTED) return;
    this.run.listed++;
    this.findings.push({ record: this.#recordOf(member, row), error });
  }

  #recordOf({ pair }: Member, row: Row): Row {
    return this.goal.set.members.length > 1 ? { [pair.name]: pair.keyOf(row) } : pair.keyOf(row);
  }
}

const totalDeleted = ({ tallies }: Run) => tallies.reduce((sum, { found }) => sum + found.extra, 0);
