import { createHash, randomUUID } from "node:crypto";
import { chmod, type FileHandle, lstat, mkdir, open, readdir, realpath, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";
import { chunks } from "../../basics/collections.js";
import { hasCode, messageOf, unrecoverable } from "../../basics/errors.js";
import type { Json } from "../../basics/json.js";
import { ignore } from "../../basics/waiting.js";
import type { Context } from "../../processor/context.js";
import type { Destination, Publishing } from "./destination.js";
import { isSegmentName, sizeOf } from "./segments.js";

/** Joining the segments of a large file can take longer than a claim lasts, so it has checkpoints too. */
const MOST_JOINED_AT_ONCE = 64 * 1024 * 1024;
const COPIED_AT_ONCE = 1024 * 1024;

/** The file that segments are being joined in, and how many of them it has. */
type Joining = { draft: string; joined: number };

const REASONS: Record<string, string> = {
  ENOSPC: "the disk is full. Until it is published, an export needs room for the file twice",
  EDQUOT: "the disk quota is used up. Until it is published, an export needs room for the file twice",
  ENOENT: "its folder does not exist, or the export's segments have been removed from it",
  EACCES: "this user may not write there",
  EROFS: "the file system is read-only",
};

const codeOf = (error: unknown) => (error as NodeJS.ErrnoException | undefined)?.code ?? "";
const unlessMissing = (error: unknown) => (codeOf(error) === "ENOENT" ? undefined : Promise.reject(error));

/** Beside the file, because a rename is atomic only within one file system. */
export function segmentFolderOf(path: string, taskId: string): string {
  const file = createHash("sha256").update(basename(path)).digest("hex").slice(0, 8);
  return join(dirname(path), `.spillway-${taskId}-${file}`);
}

/** A file on a disk. Its segments are files in a hidden folder, which are joined there and then renamed into place. */
export class LocalFile implements Destination {
  readonly mostSegments = Infinity;
  readonly #segments: string;
  readonly #signal: AbortSignal;

  /** @param name an absolute path. @param within a folder that no link may lead it out of. */
  constructor(
    readonly name: string,
    private readonly within: string | undefined,
    { taskId, signal }: Context,
  ) {
    this.#segments = segmentFolderOf(name, taskId);
    this.#signal = signal;
  }

  prepare(): Promise<void> {
    return this.#explaining(async () => {
      await this.#checkPlace();
      await mkdir(this.#segments, 0o700).catch((error) =>
        codeOf(error) === "EEXIST" ? undefined : Promise.reject(error),
      );
    });
  }

  list(): Promise<Map<string, number>> {
    return this.#explaining(async () => {
      const names = ((await readdir(this.#segments).catch(unlessMissing)) ?? []).filter(isSegmentName);
      const sizes = new Map<string, number>();
      const measure = async (name: string) => {
        const found = await stat(join(this.#segments, name)).catch(unlessMissing);
        if (found) sizes.set(name, found.size);
      };
      for (const some of chunks(names, 64)) await Promise.all(some.map(measure));
      return sizes;
    });
  }

  put(segment: string, bytes: Buffer): Promise<void> {
    return this.#explaining(() => this.#writing(segment, "wx", (file) => writeAt(file, bytes, 0)));
  }

  publish(segments: readonly string[], progress: Json | undefined): Promise<Publishing> {
    return this.#explaining(async () => {
      const earlier = await this.#ifIntact(progress as Joining | undefined, segments);
      const draft = earlier?.draft ?? `draft-${randomUUID()}`;
      const joined = await this.#writing(draft, earlier ? "r+" : "wx", (file) =>
        this.#joinSome(file, segments, earlier?.joined ?? 0),
      );
      if (joined === undefined) return { kind: "segment-missing" };
      if (joined < segments.length) return { kind: "under-way", progress: { draft, joined } };
      await this.#moveIntoPlace(join(this.#segments, draft));
      return { kind: "published" };
    });
  }

  discardSegments(): Promise<void> {
    return this.#explaining(() => rm(this.#segments, { recursive: true, force: true, maxRetries: 3 }));
  }

  /** The draft is gone if a claim renamed it, and crashed before it could say so. */
  async #ifIntact(joining: Joining | undefined, segments: readonly string[]): Promise<Joining | undefined> {
    if (!joining) return undefined;
    const draft = await stat(join(this.#segments, basename(joining.draft))).catch(unlessMissing);
    return draft && draft.size >= totalSize(segments.slice(0, joining.joined)) ? joining : undefined;
  }

  /**
   * Gives how many segments the draft now has, or undefined if one is missing. A lost claim that is still at this
   * does no harm, because it writes the same bytes to the same places.
   */
  async #joinSome(draft: FileHandle, segments: readonly string[], from: number): Promise<number | undefined> {
    const start = totalSize(segments.slice(0, from));
    let [joined, offset] = [from, start];
    const room = Buffer.allocUnsafe(COPIED_AT_ONCE);
    for (const segment of segments.slice(from)) {
      if (offset - start >= MOST_JOINED_AT_ONCE) break;
      if (!(await this.#copy(segment, room, draft, offset))) return undefined;
      offset += sizeOf(segment);
      joined++;
    }
    return joined;
  }

  /** False if the segment is not there whole. */
  async #copy(segment: string, room: Buffer, draft: FileHandle, offset: number): Promise<boolean> {
    const file = await open(join(this.#segments, segment)).catch(unlessMissing);
    try {
      if (!file || (await file.stat()).size !== sizeOf(segment)) return false;
      for (let copied = 0; copied < sizeOf(segment); ) {
        this.#signal.throwIfAborted();
        const { bytesRead } = await file.read(room, 0, room.length, copied);
        if (bytesRead === 0) return false;
        await writeAt(draft, room.subarray(0, bytesRead), offset + copied);
        copied += bytesRead;
      }
      return true;
    } finally {
      await file?.close();
    }
  }

  async #moveIntoPlace(draft: string): Promise<void> {
    const replaced = await this.#checkPlace();
    // A file that its owner made private must stay so. Some mounted shares have no modes to set.
    if (replaced) await chmod(draft, replaced.mode & 0o777).catch(ignore);
    this.#signal.throwIfAborted();
    await rename(draft, this.name);
    // Makes the rename outlast a power cut. Windows cannot open a folder, and some file systems cannot sync one.
    const folder = await open(dirname(this.name)).catch(ignore);
    await folder?.sync().catch(ignore);
    await folder?.close();
  }

  /** Gives the file that is to be replaced, if there is one. */
  async #checkPlace() {
    if (this.within !== undefined) {
      const way = relative(await realpath(this.within), await realpath(dirname(this.name)));
      if (way.split(sep)[0] === ".." || isAbsolute(way))
        throw unrecoverable(`Cannot write '${this.name}': a link leads it out of the folder '${this.within}'.`);
    }
    const existing = await lstat(this.name).catch(unlessMissing);
    if (existing && !existing.isFile())
      throw unrecoverable(`Cannot write '${this.name}': a folder, a link or a device has that name.`);
    return existing;
  }

  async #writing<Result>(
    name: string,
    flags: "wx" | "r+",
    write: (file: FileHandle) => Promise<Result>,
  ): Promise<Result> {
    const path = join(this.#segments, basename(name));
    const file = await open(path, flags);
    try {
      const result = await write(file);
      await file.sync();
      return result;
    } catch (error) {
      // No checkpoint knows of a new file, and a full disk needs its room back.
      if (flags === "wx") await rm(path, { force: true }).catch(ignore);
      throw error;
    } finally {
      await file.close();
    }
  }

  async #explaining<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (cause) {
      if (this.#signal.aborted || hasCode(cause, "unrecoverable")) throw cause;
      throw new Error(`Cannot write '${this.name}': ${REASONS[codeOf(cause)] ?? messageOf(cause)}.`, { cause });
    }
  }
}

const totalSize = (segments: readonly string[]) => segments.reduce((sum, name) => sum + sizeOf(name), 0);

/** A disk that is filling up takes a part of the bytes, and reports no error until the next write. */
async function writeAt(file: FileHandle, bytes: Buffer, offset: number): Promise<void> {
  for (let done = 0; done < bytes.length; ) {
    done += (await file.write(bytes, done, bytes.length - done, offset + done)).bytesWritten;
  }
}
