import { unrecoverable } from "../../basics/errors.js";
import { fileChanged } from "./file.js";

/** Where a record begins. What `offset` counts is its format's affair. */
export interface Place {
  offset: number;
  /** From 1. */
  line: number;
}

type Versioned = { name: string; version: string };

/** What a file's cursor holds: `offset:line:version`, after `~shown~scanOffset:scanLine~` if there has been a scan. */
export interface FileCursor {
  /** The next record. */
  place: Place;
  /** What the scan for formats has shown so far. */
  shown?: string | undefined;
  /** Where that scan goes on, until it has reached the end. */
  scanAt?: Place | undefined;
}

const CURSOR = /^(?:~([^~]*)~(?:(\d+):(\d+))?~)?(\d+):(\d+):(.*)$/;

const spell = ({ offset, line }: Place) => `${offset}:${line}`;

export function toCursor({ place, shown, scanAt }: FileCursor, file: Versioned): string {
  const scan = shown === undefined ? "" : `~${shown}~${scanAt ? spell(scanAt) : ""}~`;
  return `${scan}${spell(place)}:${file.version}`;
}

export function fromCursor(cursor: string, file: Versioned): FileCursor {
  const [, shown, scanOffset, scanLine, offset, line, version] = CURSOR.exec(cursor) ?? [];
  if (version === undefined)
    throw unrecoverable(`The cursor '${cursor}' is not a place in a file: offset:line:version.`);
  if (version !== file.version) throw fileChanged(file.name);
  const scanAt = scanOffset === undefined ? undefined : { offset: Number(scanOffset), line: Number(scanLine) };
  return { place: { offset: Number(offset), line: Number(line) }, shown, scanAt };
}

/** The same place in another version of its file, which is known to have the same bytes as one of these. */
export function carriedOver(cursor: string, from: readonly string[], to: string): string {
  const version = CURSOR.exec(cursor)?.at(-1);
  return version !== undefined && from.includes(version)
    ? cursor.slice(0, cursor.length - version.length) + to
    : cursor;
}
