import type { Json } from "../../basics/json.js";

export type Publishing =
  | { kind: "published" }
  /** Call again with `progress`, in this claim or a later one. */
  | { kind: "under-way"; progress: Json }
  | { kind: "segment-missing" };

/**
 * Where one task's file goes, and where its segments wait until then. A claim that has lost its lock may still be
 * calling any of this, so a segment is never changed, and none is deleted before the file has been published.
 */
export interface Destination {
  /** For people, and free of secrets. */
  readonly name: string;
  /** How many segments a file may be made of. */
  readonly mostSegments: number;
  /** Before the first segment. Throws if the file could not be written. */
  prepare(): Promise<void>;
  /** The size of each segment that is there, checkpointed or not, by its name. */
  list(): Promise<Map<string, number>>;
  /** Resolves once the segment would outlast a crash. */
  put(segment: string, bytes: Buffer): Promise<void>;
  /** Makes these segments the file, at one stroke. Safe to repeat. */
  publish(segments: readonly string[], progress: Json | undefined): Promise<Publishing>;
  discardSegments(): Promise<void>;
}
