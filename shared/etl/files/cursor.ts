import { unrecoverable } from "../../basics/errors.js";
import { fileChanged } from "./file.js";
import type { LineStart, TextFile } from "./text-file.js";

/** What a file's cursor holds: `offset:line:version`, after `~shown~scanOffset:scanLine~` if there has been a scan. */
export interface FileCursor {
  /** The next record. */
  place: LineStart;
  /** What the scan for formats has shown so far. */
  shown?: string | undefined;
  /** Where that scan goes on, until it has reached the end. */
  scanAt?: LineStart | undefined;
}

const CURSOR = /^(?:~([^~]*)~(?:(\d+):(\d+))?~)?(\d+):(\d+):(.*)$/;

const spell = ({ offset, line }: LineStart) => `${offset}:${line}`;

export function toCursor({ place, shown, scanAt }: FileCursor, file: TextFile): string {
  const scan = shown === undefined ? "" : `~${shown}~${scanAt ? spell(scanAt) : ""}~`;
  return `${scan}${spell(place)}:${file.version}`;
}

export function fromCursor(cursor: string, file: TextFile): FileCursor {
  const [, shown, scanOffset, scanLine, offset, line, version] = CURSOR.exec(cursor) ?? [];
  if (version === undefined)
    throw unrecoverable(`The cursor '${cursor}' is not a place in a file: offset:line:version.`);
  if (version !== file.version) throw fileChanged(file.name);
  const scanAt = scanOffset === undefined ? undefined : { offset: Number(scanOffset), line: Number(scanLine) };
  return { place: { offset: Number(offset), line: Number(line) }, shown, scanAt };
}
