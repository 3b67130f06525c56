import type { Source } from "../../processor/parts.js";
import { perClaim } from "../parts/per-claim.js";
import { History } from "./history.js";
import type { Inbox, Sighting, Unusable } from "./inbox.js";
import { compilePattern } from "./pattern.js";

export interface Watch {
  recordType: string;
  inbox: Inbox;
  pattern: string;
  quietMilliseconds: number;
}

/** The files that may be new. Its pages ignore `limit`, since most of a listing is files that need no work. */
export function arrivals({ recordType, inbox, pattern, quietMilliseconds }: Watch): Source<Sighting | Unusable> {
  const open = perClaim(async () => inbox.lister(await compilePattern(pattern)));
  // An upload often starts as an empty file, and a folder of a Data Lake account is listed as one.
  const isWritten = ({ size, changedAt }: Sighting) =>
    size > 0 && (quietMilliseconds === 0 || Date.now() - changedAt >= quietMilliseconds);

  return {
    title: pattern,
    lifecycle: { open: () => ({ words: { completed: "looked at", nothing: "It found no new file." } }) },
    async fetch(context) {
      const { cursor, signal } = context;
      const history = new History(context, recordType);
      const { files, next: nextCursor } = await (await open(context))(cursor, signal);
      const written = files.filter((file): file is Sighting => "stamp" in file && isWritten(file));
      const unchanged = await history.unchanged(written);
      const unusable = files.filter((file) => "fault" in file);
      return { records: [...written.filter(({ name }) => !unchanged.has(name)), ...unusable], nextCursor };
    },
  };
}
