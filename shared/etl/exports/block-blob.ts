import { messageOf } from "../../basics/errors.js";
import type { Destination, Publishing } from "./destination.js";

type Blocks = { name: string; size: number }[];

/** The part of `BlockBlobClient`, from `@azure/storage-blob`, that is used. */
export interface BlobWriter {
  readonly name: string;
  readonly containerName: string;
  stageBlock(id: string, body: Buffer, length: number, options: { abortSignal: AbortSignal }): Promise<unknown>;
  getBlockList(
    which: "all",
    options: { abortSignal: AbortSignal },
  ): Promise<{ committedBlocks?: Blocks; uncommittedBlocks?: Blocks }>;
  commitBlockList(
    ids: string[],
    options: { abortSignal: AbortSignal; blobHTTPHeaders: { blobContentType: string } },
  ): Promise<unknown>;
}

/** The part of `ContainerClient` that is used. */
export interface BlobFolder {
  getBlockBlobClient(name: string): BlobWriter;
}

const REASONS: Record<string, string> = {
  ContainerNotFound: "its container does not exist",
  InvalidBlobType: "an append blob or a page blob has that name. Delete it, or choose another name",
  InvalidBlobOrBlock: "it has blocks from another program, whose ids are of another length. Delete the blob",
  BlockCountExceedsLimit: "it has 100,000 uncommitted blocks. Upload an empty blob over it, which drops them",
};

const blockIdOf = (segment: string) => Buffer.from(segment, "latin1").toString("base64");

/** A block blob. Its segments are uncommitted blocks, which no reader sees, and Storage drops the unused ones itself. */
export class BlockBlob implements Destination {
  readonly name: string;
  readonly mostSegments = 50_000;

  constructor(
    private readonly blob: BlobWriter,
    private readonly contentType: string,
    private readonly abortSignal: AbortSignal,
  ) {
    // Not its URL, which may hold a signature.
    this.name = `${blob.containerName}/${blob.name}`;
  }

  async prepare(): Promise<void> {
    await this.list();
  }

  /** Committed blocks count too: a claim may have published, and crashed before it could say so. */
  async list(): Promise<Map<string, number>> {
    try {
      const { committedBlocks = [], uncommittedBlocks = [] } = await this.blob.getBlockList("all", {
        abortSignal: this.abortSignal,
      });
      const blocks = [...committedBlocks, ...uncommittedBlocks];
      return new Map(blocks.map(({ name, size }) => [Buffer.from(name, "base64").toString("latin1"), size]));
    } catch (error) {
      if (Object(error).code === "BlobNotFound") return new Map();
      throw this.#explained(error);
    }
  }

  async put(segment: string, bytes: Buffer): Promise<void> {
    try {
      await this.blob.stageBlock(blockIdOf(segment), bytes, bytes.length, { abortSignal: this.abortSignal });
    } catch (error) {
      throw this.#explained(error);
    }
  }

  async publish(segments: readonly string[]): Promise<Publishing> {
    const options = { abortSignal: this.abortSignal, blobHTTPHeaders: { blobContentType: this.contentType } };
    try {
      await this.blob.commitBlockList(segments.map(blockIdOf), options);
      return { kind: "published" };
    } catch (error) {
      if (["InvalidBlockList", "BlobNotFound"].includes(Object(error).code)) return { kind: "segment-missing" };
      throw this.#explained(error);
    }
  }

  /** Committing the blocks has dropped all the others. */
  async discardSegments(): Promise<void> {}

  #explained(cause: unknown): unknown {
    if (this.abortSignal.aborted) return cause;
    const { code, statusCode } = Object(cause);
    const answer = statusCode ? `Storage answered ${[statusCode, code].join(" ").trim()}` : messageOf(cause);
    return new Error(`Cannot write the blob '${this.name}': ${REASONS[code] ?? answer}.`, { cause });
  }
}
