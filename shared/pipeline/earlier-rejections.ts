import { getOrAdd } from "../basics/collections.js";
import { digestOf } from "../basics/digest.js";
import { lenientJson } from "../basics/json.js";
import type { Rejection } from "../processor/parts.js";
import type { NotedRejection } from "../store/statements/rejections.js";
import type { ClaimSession } from "./step.js";

const READ_AT_ONCE = 1000;
/** Each takes about 100 bytes of memory. Any beyond these would be listed twice. */
const MOST_REMEMBERED = 100_000;

const digestOfRecord = ({ record }: Rejection) => digestOf(lenientJson(record), 24);

/** What a task had set aside before an operator moved its cursor. Each can be met once more, and is then not new. */
export class EarlierRejections {
  readonly #byRecord = new Map<string, { id: number; position: number }[]>();
  readonly #replaced = new Set<number | undefined>();

  async load(session: Pick<ClaimSession, "readRejections">, upTo: number): Promise<void> {
    for (let after = 0, count = 0; after < upTo && count < MOST_REMEMBERED; count += READ_AT_ONCE) {
      const page = await session.readRejections(after, READ_AT_ONCE);
      for (const { place: id, rejection } of page.filter(({ place }) => place <= upTo))
        getOrAdd(this.#byRecord, digestOfRecord(rejection), () => []).push({ id, position: rejection.position });
      after = page.at(-1)?.place ?? upTo;
    }
  }

  get any(): boolean {
    return this.#byRecord.size > 0;
  }

  /** @param hasLine its position is its line. Any other counts the records read, and so differs the second time. */
  find(rejection: Rejection, hasLine: boolean, inSamePage: readonly NotedRejection[]): number | undefined {
    if (!this.any) return undefined;
    const isFree = (id: number) => !this.#replaced.has(id) && !inSamePage.some(({ replaces }) => replaces === id);
    return this.#byRecord
      .get(digestOfRecord(rejection))
      ?.find(({ id, position }) => (!hasLine || position === rejection.position) && isFree(id))?.id;
  }

  passed(rejections: readonly NotedRejection[]): void {
    for (const { replaces } of rejections) this.#replaced.add(replaces);
  }
}
