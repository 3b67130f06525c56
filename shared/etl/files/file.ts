import { open, stat } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { SpillwayError, unrecoverable } from "../../basics/errors.js";

export interface FileState {
  size: number;
  /** Changes whenever the content may have. */
  version: string;
  /** In milliseconds since 1970. */
  changedAt?: number | undefined;
}

/** Bytes that can be read from any offset. */
export interface DataFile {
  readonly name: string;
  /** What a task knows it by, if not by its name. */
  readonly identity?: string | undefined;
  state(signal: AbortSignal): Promise<FileState>;
  /** Throws if the file is no longer at `version`. */
  read(offset: number, length: number, version: string, signal: AbortSignal): Promise<Buffer>;
}

export function fileChanged(name: string): Error {
  return new SpillwayError(
    "changed",
    `The file '${name}' has changed since this task began reading it, so its saved position means nothing now. ` +
      "The records before the checkpoint have been written. Start a new task to read the file as it is.",
  );
}

export function localFile(path: string): DataFile {
  const versionOf = ({ size, mtimeNs }: { size: bigint; mtimeNs: bigint }) => `${size}@${mtimeNs}`;
  return {
    name: path,
    async state() {
      const stats = await stat(path, { bigint: true });
      if (!stats.isFile()) throw unrecoverable(`'${path}' is not a regular file, so reading it could not be resumed.`);
      return { size: Number(stats.size), version: versionOf(stats) };
    },
    async read(offset, length, version) {
      const handle = await open(path);
      try {
        const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(length), 0, length, offset);
        // Checked after the read, so that a change during it is seen too.
        if (versionOf(await handle.stat({ bigint: true })) !== version) throw fileChanged(path);
        return buffer.subarray(0, bytesRead);
      } finally {
        await handle.close();
      }
    },
  };
}

export const fileOption = z.custom(
  (file) => typeof file === "string" || file instanceof URL || "read" in Object(file),
  "Expected a path or blobFile()",
);

export const dataFileOf = (file: string | URL | DataFile): DataFile =>
  typeof file === "string" ? localFile(file) : file instanceof URL ? localFile(fileURLToPath(file)) : file;

/** The part of `BlobClient`, from `@azure/storage-blob`, that is used. */
export interface BlobReader {
  readonly name: string;
  getProperties(options: {
    abortSignal: AbortSignal;
  }): Promise<{ contentLength?: number; etag?: string; lastModified?: Date }>;
  downloadToBuffer(
    offset: number,
    count: number,
    options: { abortSignal: AbortSignal; conditions: { ifMatch: string } },
  ): Promise<Buffer>;
}

const NOT_FOUND = 404;
const PRECONDITION_FAILED = 412;

/** A blob as the `file` of a source. It is read in ranges, and never held whole. */
export function blobFile(blob: BlobReader): DataFile {
  return {
    name: blob.name,
    async state(abortSignal) {
      const {
        contentLength = 0,
        etag = "",
        lastModified,
      } = await blob.getProperties({ abortSignal }).catch((cause) => {
        if (!cause?.statusCode) throw cause;
        // The reply to a HEAD request has no body, so the client's own error has no message.
        const why = cause.statusCode === NOT_FOUND ? "it does not exist" : `Storage answered ${cause.statusCode}`;
        throw new Error(`Cannot read the blob '${blob.name}': ${why}.`, { cause });
      });
      return { size: contentLength, version: etag, changedAt: lastModified?.getTime() };
    },
    read: (offset, length, ifMatch, abortSignal) =>
      blob
        .downloadToBuffer(offset, length, { abortSignal, conditions: { ifMatch } })
        .catch((error) => Promise.reject(error?.statusCode === PRECONDITION_FAILED ? fileChanged(blob.name) : error)),
  };
}
