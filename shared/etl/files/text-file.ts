import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import type { Context } from "../../processor/context.js";
import { type Content, contentOf } from "./content.js";
import type { Place } from "./cursor.js";
import { type DataFile, dataFileOf, fileOption } from "./file.js";
import { requireKind } from "./signatures.js";

const LARGEST_RECORD_BYTES = 16 * 1024 * 1024;

export interface FileOptions {
  /** A path, or `blobFile(blobClient)`. It is unzipped if its name ends in `.gz`. */
  file: string | URL | DataFile;
  /** A WHATWG label such as `windows-1252` or `utf-16le`. UTF-8 by default. A byte-order mark overrules it. */
  encoding?: string | undefined;
}

export const fileOptions = {
  file: fileOption,
  encoding: z.string().refine(isKnownEncoding, "Expected an encoding such as windows-1252 or utf-16le").optional(),
};

function isKnownEncoding(label: string): boolean {
  try {
    return Boolean(new TextDecoder(label));
  } catch {
    return false;
  }
}

export const BEGINNING: Place = { offset: 0, line: 1 };

/** Whole lines, decoded. */
export interface Block {
  text: string;
  start: Place;
  lineCount: number;
  /** The place that many lines on. */
  after(lines: number): Place;
  /** The bytes of these lines, from 0, as the file has them. With no end, all the rest, the footer included. */
  bytesOf(first: number, end?: number): Buffer;
  /** No record follows its lines. */
  reachesEnd: boolean;
}

export const LINE_BREAK = /\r\n|\n|\r/;
const LF = 10;
const CR = 13;

/** The offset just past each LF, CRLF or lone CR. A CR at the very end counts only if no LF can follow. */
function lineEnds(bytes: Buffer, isFinal: boolean, encoding: string): number[] {
  const width = encoding.startsWith("utf-16") ? 2 : 1;
  const even = bytes.subarray(0, bytes.length - (bytes.length % width));
  const inOrder = width === 1 ? even : encoding === "utf-16le" ? Buffer.from(even) : Buffer.from(even).swap16();
  const units = width === 1 ? inOrder : new Uint16Array(inOrder.buffer, inOrder.byteOffset, inOrder.length / 2);
  const ends: number[] = [];
  for (let at = 0; at < units.length; at++) {
    const unit = units[at] as number;
    if (unit > CR) continue;
    if (unit === LF || (unit === CR && (at + 1 < units.length ? units[at + 1] !== LF : isFinal)))
      ends.push((at + 1) * width);
  }
  if (isFinal && bytes.length > (ends.at(-1) ?? 0)) ends.push(bytes.length);
  return ends;
}

/** One version of a file, read in blocks of lines. A line's start is the one place where any encoding can resume. */
export class TextFile {
  private constructor(
    readonly name: string,
    readonly version: string,
    readonly content: Content,
    private readonly encoding: string,
    private readonly footerLines: number,
    /** The length of its byte-order mark. */
    readonly bomBytes: number,
  ) {}

  static async open(
    { file, encoding = "utf-8", footerLines = 0 }: FileOptions & { footerLines?: number | undefined },
    { signal, defer }: Pick<Context, "signal" | "defer">,
  ): Promise<TextFile> {
    const data = dataFileOf(file);
    const state = await data.state(signal);
    const content = contentOf(data, state);
    defer?.(() => content.close());
    const { bytes: head } = await content.read(0, 8, signal);
    requireKind("text", data.name, head);
    const marked = getBOMEncoding(head);
    const bomBytes = marked === "utf-8" ? 3 : marked ? 2 : 0;
    const label = new TextDecoder(marked ?? encoding).encoding;
    return new TextFile(data.name, state.version, content, label, footerLines, bomBytes);
  }

  /** Reads about `bytes` from `start`, and more until `take` finds a whole record in them. */
  async read<Result>(
    start: Place,
    bytes: number,
    signal: AbortSignal,
    take: (block: Block) => Result | undefined,
  ): Promise<Result> {
    for (let wanted = Math.min(bytes, LARGEST_RECORD_BYTES); ; wanted = Math.min(wanted * 4, LARGEST_RECORD_BYTES)) {
      const block = this.#toBlock(await this.content.read(start.offset, wanted, signal), start);
      const result = block.lineCount > 0 || block.reachesEnd ? take(block) : undefined;
      if (result !== undefined) return result;
      if (wanted === LARGEST_RECORD_BYTES || block.reachesEnd) {
        throw unrecoverable(
          `The record at line ${start.line} of '${this.name}' is over 16 MB. Is a quote or a line break missing?`,
        );
      }
    }
  }

  #toBlock({ bytes, reachesEnd }: { bytes: Buffer; reachesEnd: boolean }, start: Place): Block {
    const ends = lineEnds(bytes, reachesEnd, this.encoding);
    const offsetOf = (line: number) => ends[line - 1] ?? 0;
    const decode = (first: number, end: number) => {
      const decoder = new TextDecoder(this.encoding, { fatal: true, ignoreBOM: start.offset + first > 0 });
      const part = bytes.subarray(offsetOf(first), offsetOf(end));
      try {
        // As a stream, because Node's one-shot decoder reads windows-1252 as Latin-1. For UTF-8 it is the faster.
        return this.encoding === "utf-8"
          ? decoder.decode(part)
          : decoder.decode(part, { stream: true }) + decoder.decode();
      } catch {
        return undefined;
      }
    };
    // Any block's last lines may turn out to be the footer, so they wait for the next. Blank lines after it are no part of it.
    let lineCount = ends.length;
    while (this.footerLines > 0 && lineCount > 0 && decode(lineCount - 1, lineCount)?.trim() === "") lineCount--;
    lineCount = Math.max(0, lineCount - this.footerLines);

    const text = decode(0, lineCount);
    if (text === undefined)
      throw this.#notText(start.line + ends.findIndex((_, line) => decode(line, line + 1) === undefined));
    // UTF-16 with no byte-order mark is valid UTF-8 as well, with a NUL beside each letter.
    if (start.offset === 0 && /^(\0[^\0]\0|[^\0]\0[^\0]\0)/.test(text)) throw this.#notText(1);
    return {
      text,
      start,
      lineCount,
      reachesEnd,
      after: (lines) => ({ offset: start.offset + offsetOf(lines), line: start.line + lines }),
      bytesOf: (first, end) => bytes.subarray(offsetOf(first), end === undefined ? undefined : offsetOf(end)),
    };
  }

  #notText(line: number): Error {
    return unrecoverable(
      `Line ${line} of '${this.name}' is not ${this.encoding} text. Set \`encoding\` to the file's own, ` +
        "such as windows-1252 or utf-16le.",
      { options: ["encoding"] },
    );
  }
}
