import type { Pattern } from "./pattern.js";

/** The most names that one page of a listing looks at, whether or not they match. */
export const NAMES_IN_A_PAGE = 1000;

export interface Sighting {
  /** Inside the inbox, with `/` between folders. */
  name: string;
  size: number;
  /** Changes whenever the content may have, and never comes back. */
  stamp: string;
  /** When it was last written, in milliseconds since 1970. */
  changedAt: number;
}

/** A name that must not be passed over in silence, and cannot be loaded. */
export interface Unusable {
  name: string;
  fault: string;
}

export interface Listing {
  files: (Sighting | Unusable)[];
  /** Where the next page starts, in text that fits a cursor. Null after the last. */
  next: string | null;
}

export type Lister = (from: string | null, signal: AbortSignal) => Promise<Listing>;

/** A folder or a container, where files land. */
export interface Inbox {
  /** Lists the files that match, a page at a time. It may keep its place, so each claim makes its own. */
  lister(pattern: Pattern): Lister;
  /** Undefined if there is no such file. */
  sight(name: string, signal: AbortSignal): Promise<Sighting | undefined>;
  /** What a source's cursor holds as the version of a file with this stamp. */
  versionAt(stamp: string): string;
  /** The bytes are those of `file` only if its stamp is still the same afterwards. */
  read(file: Sighting, offset: number, length: number, signal: AbortSignal): Promise<Buffer>;
  /** What the processor gets as `file`. */
  addressOf(name: string): string;
}
