import type { BigIntStats } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../basics/errors.js";
import { localFile } from "../files/file.js";
import { type Inbox, type Lister, type Listing, NAMES_IN_A_PAGE, type Sighting, type Unusable } from "./inbox.js";
import type { Pattern } from "./pattern.js";

const isGone = (error: unknown) => ["ENOENT", "ENOTDIR"].includes(Object(error).code);

/** A copy can keep a file's size and time of modification, but not the time of its last change. */
const stampFrom = ({ size, mtimeNs, ctimeNs }: BigIntStats) => `${size}@${mtimeNs}@${ctimeNs}`;

/** Undefined unless it is a regular file. A link is never followed, since it may lead out of the folder. */
async function statsOf(path: string): Promise<BigIntStats | undefined> {
  const stats = await lstat(path, { bigint: true }).catch((error) =>
    isGone(error) ? undefined : Promise.reject(error),
  );
  return stats?.isFile() ? stats : undefined;
}

export function folderInbox(root: string): Inbox {
  return {
    lister: (pattern) => folderLister(root, pattern),
    addressOf: (name) => join(root, name),
    sight: (name) => sight(root, name),
    versionAt: (stamp) => stamp.slice(0, stamp.lastIndexOf("@")),
    async read({ name }, offset, length, signal) {
      const file = localFile(join(root, name));
      return file.read(offset, length, (await file.state(signal)).version, signal);
    },
  };
}

type Found = { name: string; fault?: string };

function folderLister(root: string, pattern: Pattern): Lister {
  // Kept between pages, because reading and sorting a large folder again for each would take quadratic time.
  let paused: { after: string; names: AsyncGenerator<Found> } | undefined;
  return async (after, signal) => {
    const names = paused?.after === after ? paused.names : walk(root, pattern, [], after?.split("/") ?? []);
    paused = undefined;
    const files: Listing["files"] = [];
    for (let seen = 1; ; seen++) {
      signal.throwIfAborted();
      const step = await names.next();
      if (step.done) return { files, next: null };
      const { name, fault } = step.value;
      const file = fault ? { name, fault } : pattern.matches(name) && (await sightOrFault(root, name));
      if (file) files.push(file);
      if (seen === NAMES_IN_A_PAGE) {
        paused = { after: name, names };
        return { files, next: name };
      }
    }
  };
}

async function sight(root: string, name: string): Promise<Sighting | undefined> {
  const stats = await statsOf(join(root, name));
  return stats && { name, size: Number(stats.size), stamp: stampFrom(stats), changedAt: Number(stats.ctimeMs) };
}

async function sightOrFault(root: string, name: string): Promise<Sighting | Unusable | undefined> {
  try {
    return (
      (await sight(root, name)) ??
      (name.includes("\ufffd") ? { name, fault: "Its name is not UTF-8. Rename it." } : undefined)
    );
  } catch (error) {
    return { name, fault: messageOf(error) };
  }
}

/** The files under `folders`, in the order of their names, from the one that follows the path `after`. */
async function* walk(root: string, pattern: Pattern, folders: string[], after: string[]): AsyncGenerator<Found> {
  const entries = await readdir(join(root, ...folders), { withFileTypes: true });
  const [passed = "", ...passedInside] = after;
  for (const entry of entries.filter(({ name }) => name >= passed).sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = [...folders, entry.name];
    const name = path.join("/");
    const wasReached = entry.name === passed;
    if (wasReached && passedInside.length === 0) continue;
    if (entry.isFile()) yield { name };
    if (!entry.isDirectory() || !mayHoldMatches(pattern, path)) continue;
    try {
      yield* walk(root, pattern, path, wasReached ? passedInside : []);
    } catch (error) {
      if (!isGone(error)) yield { name, fault: messageOf(error) };
    }
  }
}

function mayHoldMatches({ prefix, depth }: Pattern, folders: string[]): boolean {
  const start = `${folders.join("/")}/`;
  return folders.length <= depth && (start.startsWith(prefix) || prefix.startsWith(start));
}
