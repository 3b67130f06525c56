import { promisify } from "node:util";
import { constants, crc32, deflateRaw } from "node:zlib";

/*
 * One gzip member, made in pieces by different claims. A member for each piece would be simpler, and valid too, but
 * some readers stop after the first member without a word.
 */

/** Of all the text so far, as the trailer needs them. */
export type Checksum = { crc: number; length: number };

const HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);
const EMPTY_LAST_BLOCK = Buffer.from([3, 0]);

export async function gzipPiece(
  text: Buffer,
  before: Checksum | undefined,
): Promise<{ bytes: Buffer; after: Checksum }> {
  // This flush ends on a whole byte and marks no block as the last, so the next piece can follow.
  const deflated = await promisify(deflateRaw)(text, { finishFlush: constants.Z_SYNC_FLUSH });
  // For an empty buffer, zlib may give 0 and not the value that it was handed.
  const crc = text.length > 0 ? crc32(text, before?.crc ?? 0) : (before?.crc ?? 0);
  return {
    bytes: before ? deflated : Buffer.concat([HEADER, deflated]),
    after: { crc, length: ((before?.length ?? 0) + text.length) % 2 ** 32 },
  };
}

export function gzipEnding({ crc, length }: Checksum): Buffer {
  const trailer = Buffer.alloc(8);
  trailer.writeUInt32LE(crc, 0);
  trailer.writeUInt32LE(length, 4);
  return Buffer.concat([EMPTY_LAST_BLOCK, trailer]);
}
