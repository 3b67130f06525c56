import { resolve, win32 } from "node:path";
import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import type { Context } from "../../processor/context.js";
import type { Opened } from "../../processor/lifecycle.js";
import type { Sink } from "../../processor/parts.js";
import { isGzipped } from "../files/content.js";
import type { Form } from "../formats/encoder.js";
import { FORMATS, formatNamedBy, WRITTEN_FORMATS } from "../formats/formats.js";
import { OptionRules, READY_BATCH_SIZE } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import { columnFor, FIELD_TYPES } from "../values/field-types.js";
import { type BlobFolder, type BlobWriter, BlockBlob } from "./block-blob.js";
import type { Destination } from "./destination.js";
import { FileWriter } from "./file-writer.js";
import { LocalFile } from "./local-file.js";

export interface FileSinkOptions {
  /** A path, a name in `folder`, or a `BlockBlobClient`. It is gzipped if its name ends in `.gz`. */
  file: string | BlobWriter;
  /** A path or a `ContainerClient` that `file` cannot leave. Give it when the name comes from a user. */
  folder?: string | BlobFolder | undefined;
  /** By default, what the name's ending says. */
  format?: Form["format"] | undefined;
  /** The fields to write, in order. By default, all of them. */
  columns?: readonly string[] | undefined;
  /** For CSV: text that would be read as a formula gets an apostrophe before it, and the file a byte order mark. */
  forSpreadsheet?: boolean | undefined;
  /** For Parquet: types by field, such as `decimal(9, 2)`. By default those of the source's columns, or of the first values. */
  types?: Readonly<Record<string, string>> | undefined;
}

const pathOr = (method: string, client: string) =>
  z.custom(
    (value) => (typeof value === "string" ? value !== "" : typeof Object(value)[method] === "function"),
    `Expected a path or a ${client}`,
  );

const optionsSchema = z
  .strictObject({
    file: pathOr("stageBlock", "BlockBlobClient"),
    folder: pathOr("getBlockBlobClient", "ContainerClient").optional(),
    format: z.enum(WRITTEN_FORMATS).optional(),
    columns: z
      .array(z.string())
      .min(1)
      .refine((names) => new Set(names).size === names.length, "Expected each name once")
      .optional(),
    forSpreadsheet: z.boolean().optional(),
    types: z
      .record(
        z.string(),
        z.string().refine((type) => columnFor("", type), `Expected one of ${FIELD_TYPES.join(", ")}`),
      )
      .optional(),
  })
  .refine(({ file, folder }) => folder === undefined || typeof file === "string", {
    path: ["file"],
    error: "Expected a name, since folder is given",
  });

export const fileSinkRules = new OptionRules("fileSink", optionsSchema);

/** Writes CSV, JSON Lines or Parquet. The file appears only when it is whole, and holds each record once after any crash. */
export function fileSink<Item = unknown>(options: FileSinkOptions): Sink<Item> {
  fileSinkRules.check(options);
  if (typeof options.file === "string") checkName(options.file, options.folder);
  const form = formOf(options);
  const writerOf = perClaim(async (context) => {
    const { contentType, encoder } = FORMATS[form.format].writer;
    const destination = destinationOf(options, form.gzip ? "application/gzip" : contentType, context);
    return new FileWriter(destination, await encoder(form), form);
  });
  const opened = new WeakSet<FileWriter>();
  const about = ({ name }: FileWriter): Opened => ({
    identity: { file: name },
    options: fileSinkRules.factsOf({
      ...options,
      file: undefined,
      folder: undefined,
      format: form.format,
      forSpreadsheet: form.forSpreadsheet || undefined,
    }),
    repeatable: "from-start",
  });

  return {
    batchSize: READY_BATCH_SIZE,
    digest: fileSinkRules.digestOf(options),
    title: typeof options.file === "string" ? options.file : options.file.name,
    async write(records, context) {
      const writer = await writerOf(context);
      if (!opened.has(writer))
        throw unrecoverable("fileSink was not opened. A sink that wraps this one must pass on its lifecycle.");
      writer.write(records, context);
    },
    lifecycle: {
      async open(context) {
        if (context.partition !== undefined)
          throw unrecoverable("fileSink writes one file in order, so enqueue its task without partitions.");
        if (context.concurrency > 1)
          throw unrecoverable("fileSink writes one file in order, so leave the processor's concurrency at 1.");
        const writer = await writerOf(context);
        opened.add(writer);
        return { ...about(writer), startOver: await writer.open(context) };
      },
      inspect: async (context) => about(await writerOf(context)),
      flush: async (context) => (await writerOf(context)).flush(context),
      finish: async (context) => (await writerOf(context)).finish(context),
    },
  };
}

/** A name is often made from a task's parameters. A backslash counts as a slash, as it does on Windows and in a URL. */
function checkName(name: string, folder: FileSinkOptions["folder"]): void {
  const refuse = (why: string) => unrecoverable(`fileSink: the name ${JSON.stringify(name)} ${why}.`);
  const parts = name.split(/[\\/]/);
  if (/\p{Cc}/u.test(name)) throw refuse("has a control character");
  if (parts.includes("..")) throw refuse('has "..", which would leave its folder');
  if (folder !== undefined && win32.parse(name).root !== "") throw refuse("is absolute, which would leave its folder");
  if (["", "."].includes(parts.at(-1) ?? "")) throw refuse("is that of a folder");
}

function formOf({ file, format: given, forSpreadsheet = false, columns, types }: FileSinkOptions): Form {
  const name = typeof file === "string" ? file : file.name;
  const format = given ?? formatNamedBy(name);
  if (format === "xlsx")
    throw unrecoverable("A workbook cannot be written. Write CSV, with `forSpreadsheet`.", {
      options: ["forSpreadsheet"],
    });
  if (!format)
    throw unrecoverable(`'${name}' does not end in .csv, .jsonl or .parquet, so give \`format\`.`, {
      options: ["format"],
    });
  if (forSpreadsheet && format !== "csv")
    throw unrecoverable("`forSpreadsheet` is only for CSV.", { options: ["forSpreadsheet"] });
  if (types && format !== "parquet") throw unrecoverable("`types` is only for Parquet.", { options: ["types"] });
  if (isGzipped(name) && format === "parquet")
    throw unrecoverable("Parquet is compressed inside, so leave .gz out of the name.");
  return { format, gzip: isGzipped(name), forSpreadsheet, columns, types };
}

function destinationOf({ file, folder }: FileSinkOptions, contentType: string, context: Context): Destination {
  if (typeof file !== "string") return new BlockBlob(file, contentType, context.signal);
  if (typeof folder === "object") return new BlockBlob(folder.getBlockBlobClient(file), contentType, context.signal);
  return new LocalFile(resolve(folder ?? "", file), folder, context);
}
