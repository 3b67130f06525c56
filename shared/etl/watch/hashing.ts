import { createHash } from "node:crypto";
import { messageOf } from "../../basics/errors.js";
import type { Hashing, History } from "./history.js";
import type { Inbox, Sighting } from "./inbox.js";

/** Part of what a version means: with another size, every larger file would be new again. */
const PIECE_BYTES = 8 * 1024 * 1024;

const digestWith = (before: string, piece: Buffer) => createHash("sha256").update(before).update(piece).digest("hex");

/**
 * Undefined if the file has changed or gone since it was sighted. Each piece is hashed with the digest of those before
 * it, because the state of one long hash could not be saved, and a large file would have to fit in one claim.
 * @param betweenPieces may throw, to go on in another claim.
 */
export async function hashFile(
  file: Sighting,
  { inbox, history, signal }: { inbox: Inbox; history: History; signal: AbortSignal },
  betweenPieces: () => void,
): Promise<Hashing | undefined> {
  let hashing = await history.hashingOf(file);
  while (hashing.offset < file.size) {
    const { offset, digest, unnoted } = hashing;
    const piece = await readPiece(file, offset, inbox, signal);
    if (!piece) return undefined;
    const rest = (unnoted?.size ?? 0) - offset;
    const endsHere = unnoted && rest > 0 && rest <= piece.length;
    hashing = {
      ...hashing,
      offset: offset + Math.min(PIECE_BYTES, file.size - offset),
      digest: digestWith(digest, piece),
      unnoted: endsHere
        ? { ...unnoted, isHead: digestWith(digest, piece.subarray(0, rest)) === unnoted.digest }
        : unnoted,
    };
    await history.saveHashing(file.name, hashing);
    if (hashing.offset < file.size) betweenPieces();
  }
  return hashing;
}

async function readPiece(
  file: Sighting,
  offset: number,
  inbox: Inbox,
  signal: AbortSignal,
): Promise<Buffer | undefined> {
  const isAsSighted = async () => (await inbox.sight(file.name, signal))?.stamp === file.stamp;
  try {
    const piece = await inbox.read(file, offset, Math.min(PIECE_BYTES, file.size - offset), signal);
    return (await isAsSighted()) ? piece : undefined;
  } catch (error) {
    signal.throwIfAborted();
    if (!(await isAsSighted().catch(() => true))) return undefined;
    throw new UnreadableFile(messageOf(error), { cause: error });
  }
}

export class UnreadableFile extends Error {}
