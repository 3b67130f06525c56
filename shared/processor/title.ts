import { invalid, messageOf } from "../basics/errors.js";
import { shortenInside, storable } from "../basics/text.js";
import type { Processor } from "./types.js";

const LONGEST_TITLE = 200;

export const asTitle = (text: string) =>
  storable(shortenInside(text.trim().replace(/\s+/g, " "), LONGEST_TITLE), LONGEST_TITLE) || undefined;

type Parts = Partial<Record<"source" | "sink" | "steps", unknown>>;

const titleOfPart = (part: unknown): string | undefined => Object(part).title;

/** What the parts work on. One that is still a function of the context has no title. */
export function titleOfParts(recordType: string, parts: Parts, file?: string): string | undefined {
  const [source = file, sink, steps] = [parts.source, parts.sink, parts.steps].map(titleOfPart);
  if (steps) return steps;
  if (source && sink) return source === sink ? `Update ${sink}` : `${source} to ${sink}`;
  return source || sink ? `${recordType}: ${source || sink}` : undefined;
}

/** Undefined if nothing but its record type is known before its parts are made. */
export function titleOf(processor: Processor, json: string | null, key: string | undefined): string | undefined {
  const { title, recordType } = processor;
  const parameters = json === null ? undefined : JSON.parse(json);
  if (title !== undefined) return asTitle(typeof title === "string" ? title : ask(title, parameters));
  const file = typeof parameters?.file === "string" ? parameters.file : undefined;
  const work = titleOfParts(recordType, processor, file);
  return asTitle(key && !file ? `${work ?? recordType} for ${key}` : (work ?? ""));
}

function ask(title: (parameters: unknown) => string, parameters: unknown): string {
  try {
    return String(title(parameters) ?? "");
  } catch (error) {
    throw invalid("title", `It threw: ${messageOf(error)}`);
  }
}
