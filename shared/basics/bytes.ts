/** A page of records is kept below this, whatever their number. One record may be larger. */
export const LARGEST_PAGE_BYTES = 8 * 1024 * 1024;

/** Roughly the memory that a record takes. It looks only so deep, which also ends any circle. */
export function bytesOf(value: unknown, depth = 4): number {
  if (typeof value === "string") return 16 + value.length;
  if (typeof value !== "object" || value === null || depth === 0) return 16;
  if (ArrayBuffer.isView(value)) return value.byteLength;
  let bytes = 16;
  for (const part of Array.isArray(value) ? value : Object.values(value)) bytes += bytesOf(part, depth - 1);
  return bytes;
}

/** Adds up the rows of one page as they arrive, so that reading can stop at the row that fills it. */
export class PageWeight {
  #bytes = 0;

  get isFull(): boolean {
    return this.#bytes >= LARGEST_PAGE_BYTES;
  }

  /** True once the page is full. */
  readonly add = (values: unknown[]): boolean => {
    this.#bytes += bytesOf(values);
    return this.isFull;
  };
}
