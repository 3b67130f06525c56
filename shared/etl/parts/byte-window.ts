/**
 * Bytes that are added at the end and dropped from the front, in one allocation. A buffer that lives for several pages
 * is freed only by a full collection, so a new one each time would pile up by tens of megabytes.
 */
export class ByteWindow {
  #room = Buffer.alloc(0);
  #start = 0;
  #end = 0;

  get length(): number {
    return this.#end - this.#start;
  }

  /** Valid only until the next `add`. */
  get view(): Buffer {
    return this.#room.subarray(this.#start, this.#end);
  }

  add(bytes: Uint8Array): void {
    if (this.#end + bytes.length > this.#room.length) {
      const { view, length } = this;
      const needed = length + bytes.length;
      if (needed > this.#room.length) this.#room = Buffer.allocUnsafeSlow(Math.ceil(needed * 1.5));
      view.copy(this.#room);
      [this.#start, this.#end] = [0, length];
    }
    this.#room.set(bytes, this.#end);
    this.#end += bytes.length;
  }

  /** By default, all of them. Gives how many there were to drop. */
  drop(count = Infinity): number {
    const dropped = Math.min(count, this.length);
    this.#start += dropped;
    return dropped;
  }
}
