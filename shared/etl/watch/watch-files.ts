import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { describeProblems, problemsOf } from "../../basics/errors.js";
import { defineProcessor, invalidProcessor } from "../../processor/define.js";
import type { Processor } from "../../processor/types.js";
import type { Schedule } from "../../settings/schedule.js";
import { arrivals, type Watch } from "./arrivals.js";
import { type BlobContainer, containerInbox } from "./container.js";
import { folderInbox } from "./folder.js";
import { guarded } from "./guard.js";
import { Intake } from "./intake.js";

/** The parameters of each task that a watcher enqueues. */
export interface WatchedFile {
  /** A file's full path, or a blob's name. */
  file: string;
  /** A hash of its content. */
  version: string;
}

export type WatchFilesOptions<Input = WatchedFile> = {
  /** The watcher's own. It names the ledger too, so under another one every file is new. */
  recordType: string;
  /** A glob for the names inside the folder or the container, such as `prices/*.csv`. */
  pattern: string;
  /** NCRONTAB. Without it, the watcher looks whenever you enqueue it. */
  schedule?: Schedule | undefined;
  /** Loads one file. The queue must have it too. */
  processor: Processor<Input> & (WatchedFile extends Input ? unknown : { error: "It must take file and version" });
  /** A file that changed more recently than this may still be being written. A minute by default. */
  quietMilliseconds?: number | undefined;
} & ({ folder: string | URL; container?: undefined } | { container: BlobContainer; folder?: undefined });

const staysInside = (pattern: string) => !pattern.split("/").some((part) => ["", ".", ".."].includes(part));

const watchOptions = z
  .strictObject({
    recordType: z.string(),
    folder: z.union([z.string().min(1), z.instanceof(URL)], "Expected a path or a file URL").optional(),
    container: z.custom((given) => "listBlobsFlat" in Object(given), "Expected a ContainerClient").optional(),
    pattern: z.string().refine(staysInside, "Expected a glob for names inside it, such as prices/*.csv"),
    schedule: z.unknown().optional(),
    processor: z.custom((given) => typeof Object(given).recordType === "string", "Expected a processor"),
    quietMilliseconds: z.number().min(0).optional(),
  })
  .refine(({ folder, container }) => !folder !== !container, "Expected exactly one of folder and container");

/** A processor that enqueues `processor` each time that a name in a folder or a container has new content. */
export function watchFiles<Input>(options: WatchFilesOptions<Input>): Processor {
  const checked = watchOptions.safeParse(options);
  if (!checked.success) throw invalidProcessor(options?.recordType, `${describeProblems(problemsOf(checked.error))}.`);
  const { recordType, folder, container, pattern, schedule, processor, quietMilliseconds = 60_000 } = options;
  const inbox = container
    ? containerInbox(container)
    : folderInbox(folder instanceof URL ? fileURLToPath(folder) : resolve(folder));
  const watch: Watch = { recordType, inbox, pattern, quietMilliseconds };

  // Not transactional: a page's transaction would stay open while its files download. The ledger makes a replay safe.
  return defineProcessor({
    recordType,
    schedule,
    wraps: { recordType: processor.recordType, processor, wrap: (loader) => guarded(loader, watch) },
    setup: (context) => new Intake(watch, processor.recordType, context),
    source: arrivals(watch),
    handle: (file, { scope }) => scope.take(file),
    maxRejected: Infinity,
    resetAttemptsOnProgress: true,
  });
}
