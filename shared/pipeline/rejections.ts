import { lenientJson } from "../basics/json.js";
import { counted, shorten } from "../basics/text.js";
import type { Page, Rejection } from "../processor/parts.js";
import { TooManyRejected } from "../processor/signals.js";
import type { NotedRejection } from "../store/statements/rejections.js";
import type { EarlierRejections } from "./earlier-rejections.js";

export function tooManyRejected(where: string, error: string, maxRejected: number): string {
  const allowance = maxRejected === 0 ? "no bad record" : `only ${counted(maxRejected, "bad record")}`;
  return `${where}: ${error.replace(/\.$/, "")}. \`maxRejected\` allows ${allowance} to be set aside.`;
}

/** The bad records of one page, held to the task's `maxRejected`. */
export class PageRejections {
  readonly #rejections: NotedRejection[] = [];
  #added = 0;

  constructor(
    private readonly page: Partial<Pick<Page<unknown>, "records" | "key" | "rejected" | "positions">>,
    private readonly before: { readCount: number; rejectedCount: number },
    private readonly maxRejected: number,
    private readonly inPartition: boolean,
    private readonly earlier?: EarlierRejections,
  ) {
    for (const rejection of page.rejected ?? []) this.#add(rejection, `Line ${rejection.position}`);
  }

  get all(): NotedRejection[] {
    return this.#rejections.toSorted((a, b) => a.position - b.position);
  }

  get anyAllowed(): boolean {
    return this.#hasRoom || Boolean(this.earlier?.any);
  }

  get #hasRoom(): boolean {
    return this.before.rejectedCount + this.#added < this.maxRejected;
  }

  /** @param index the record's place in the page. */
  reject(index: number, record: unknown, error: string, where = this.describe(index)): void {
    this.#add({ position: this.positionOf(index), record, error }, where);
  }

  /** As `reject`, whatever `maxRejected` says. */
  note(index: number, record: unknown, error: string): void {
    this.#rejections.push({ position: this.positionOf(index), record, error });
  }

  describe(index: number): string {
    const { positions, records = [], key = [] } = this.page;
    const record = Object(records[index]);
    const values = key.flatMap((name) => (name in record ? `${name} ${shorten(lenientJson(record[name]), 100)}` : []));
    const place = `${positions ? "Line" : "Record"} ${this.positionOf(index)}${this.inPartition ? " of this partition" : ""}`;
    return values.length > 0 ? `${place} (${values.join(", ")})` : place;
  }

  tooMany(where: string, error: string): Error {
    return new TooManyRejected(
      tooManyRejected(where, error, this.maxRejected),
      this.all.filter(({ replaces }) => replaces === undefined),
    );
  }

  positionOf(index: number): number {
    return this.page.positions?.[index] ?? this.before.readCount + index + 1;
  }

  #add(rejection: Rejection, where: string): void {
    const replaces = this.earlier?.find(rejection, this.page.positions !== undefined, this.#rejections);
    this.#rejections.push(replaces === undefined ? rejection : { ...rejection, replaces });
    if (replaces !== undefined) return;
    if (!this.#hasRoom) throw this.tooMany(where, rejection.error);
    this.#added++;
  }
}
