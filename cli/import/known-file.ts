import { createHash } from "node:crypto";
import type { DataFile } from "../../shared/etl/files/file.js";
import { fileChanged, localFile } from "../../shared/etl/files/file.js";

const PIECE_BYTES = 1024 * 1024;
const { signal: never } = new AbortController();

/** A file's size and time of modification, and the SHA-256 of what it held then. */
export interface Sighted {
  size: number;
  stamp: string;
  content: string;
}

/** The latest of each path, so that the claims of one command do not read the file through again. */
const sighted = new Map<string, Sighted>();

export const stampOf = async (path: string) => (await localFile(path).state(never)).version;

export async function readThrough(path: string): Promise<Sighted> {
  const file = localFile(path);
  const { size, version: stamp } = await file.state(never);
  const hash = createHash("sha256");
  for (let offset = 0; offset < size; offset += PIECE_BYTES)
    hash.update(await file.read(offset, PIECE_BYTES, stamp, never));
  const found = { size, stamp, content: hash.digest("hex") };
  sighted.set(path, found);
  return found;
}

/**
 * The file at this path for as long as it has this content, whatever its age.
 * @param version what its cursors name. With no `content`, as in a task of an earlier release, it is the file's stamp.
 */
export function knownFile({
  file: path,
  version,
  content,
}: {
  file: string;
  version: string;
  content?: string | undefined;
}): DataFile {
  const onDisk = localFile(path);
  let stamp = version;
  return {
    name: path,
    identity: content,
    async state(signal) {
      const { size, version: now } = await onDisk.state(signal);
      const known = sighted.get(path);
      const found = content === undefined ? undefined : known?.stamp === now ? known : await readThrough(path);
      if (found ? found.content !== content : now !== version) throw fileChanged(path);
      stamp = found?.stamp ?? now;
      return { size, version };
    },
    read: (offset, length, _, signal) => onDisk.read(offset, length, stamp, signal),
  };
}
