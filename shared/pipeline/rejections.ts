import { counted } from "../basics/text.js";
import type { Page, Rejection } from "../processor/parts.js";
import { TooManyRejected } from "../processor/signals.js";

export function tooManyRejected(where: string, error: string, maxRejected: number): string {
  const allowance = maxRejected === 0 ? "no bad record" : `only ${counted(maxRejected, "bad record")}`;
  return `${where}: ${error.replace(/\.$/, "")}. \`maxRejected\` allows ${allowance} to be set aside.`;
}

/** The bad records of one page, held to the task's `maxRejected`. */
export class PageRejections {
  readonly #rejections: Rejection[] = [];

  constructor(
    private readonly page: Pick<Page<unknown>, "rejected" | "positions">,
    private readonly before: { readCount: number; rejectedCount: number },
    private readonly maxRejected: number,
    private readonly inPartition: boolean,
  ) {
    for (const rejection of page.rejected ?? []) this.#add(rejection, `Line ${rejection.position}`);
  }

  get all(): Rejection[] {
    return this.#rejections.toSorted((a, b) => a.position - b.position);
  }

  get anyAllowed(): boolean {
    return this.before.rejectedCount + this.#rejections.length < this.maxRejected;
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
    return `${this.page.positions ? "Line" : "Record"} ${this.positionOf(index)}${this.inPartition ? " of this partition" : ""}`;
  }

  tooMany(where: string, error: string): Error {
    return new TooManyRejected(tooManyRejected(where, error, this.maxRejected), this.all);
  }

  positionOf(index: number): number {
    return this.page.positions?.[index] ?? this.before.readCount + index + 1;
  }

  #add(rejection: Rejection, where: string): void {
    const isAllowed = this.anyAllowed;
    this.#rejections.push(rejection);
    if (!isAllowed) throw this.tooMany(where, rejection.error);
  }
}
