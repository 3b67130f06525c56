import { digestOf } from "../../basics/digest.js";
import { unrecoverable } from "../../basics/errors.js";
import type { Json } from "../../basics/json.js";
import { counted } from "../../basics/text.js";
import { handleOf } from "../../database/database.js";
import type { Context } from "../../processor/context.js";
import type { FinishContext, Finished, FlushContext, Flushed, OpenContext } from "../../processor/lifecycle.js";
import type { WriteContext } from "../../processor/parts.js";
import type { Columns, Encoded, Encoder, Form, PieceOrder } from "../formats/encoder.js";
import type { Destination } from "./destination.js";
import { chainTo, isWorthASegment, nameAfter } from "./segments.js";

/** What a checkpoint holds of the file. */
type Position = Encoded & {
  /** A hash of the `Form` that the segments have. */
  form: string;
  segments: number;
  last?: string | undefined;
  /** The header, if it came from the first record. */
  columns?: string[] | undefined;
  /** How far the destination has got with publishing. */
  progress?: Json | undefined;
  published?: boolean | undefined;
};

/** About the records that are in no segment yet. */
interface Gathered {
  columns: Columns | undefined;
  since: number;
}

const orderFor = (columns: Columns | undefined, before: Position, context: PieceOrder["context"]): PieceOrder => ({
  ...{ columns, before, context },
  isFirst: before.segments === 0,
});

/** One claim's work on a file: it gathers records, makes a segment of them for a checkpoint, and at the end publishes. */
export class FileWriter {
  readonly #beginning: Position;

  /** The header that the checkpoint has. */
  #savedColumns: Columns | undefined;
  #gathered: Gathered | undefined;
  #pageTransaction: unknown;
  /** All of the file, once its ending has been written. */
  #wholeFile: string[] | undefined;

  constructor(
    private readonly destination: Destination,
    private readonly encoder: Encoder,
    private readonly form: Form,
  ) {
    this.#beginning = {
      form: digestOf(JSON.stringify(form), 16),
      segments: 0,
    };
  }

  get name(): string {
    return this.destination.name;
  }

  /** Gives the reason, if the task must start over. */
  async open(context: OpenContext): Promise<string | undefined> {
    const { form, last, columns, published } = this.#positionIn(context);
    this.#savedColumns = columns;
    this.encoder.resume?.(this.#positionIn(context));
    if (published) return undefined;
    if (last === undefined) return void (await this.destination.prepare());
    if (form !== this.#beginning.form) return `The format or the columns of '${this.name}' have changed.`;
    return chainTo(last, await this.destination.list()) ? undefined : this.#segmentMissing().startOver;
  }

  /** Takes all of the records or none, as a sink must if one is rejected. */
  write(records: readonly unknown[], context: WriteContext): void {
    if (records.length === 0) return;
    this.#forgetWhatRolledBack(context);
    const known = this.form.columns ?? this.#savedColumns ?? this.#gathered?.columns;
    const lost = !this.form.columns && context.columns && known?.find((name) => !context.columns?.includes(name));
    if (lost)
      throw unrecoverable(`The source no longer has the column '${lost}'. Retry the task with \`cursor: null\`.`, {
        options: ["cursor: null"],
      });
    const columns = known ?? this.encoder.columnsOf(records[0], context.columns);
    const unknown = Object.keys(this.form.types ?? {}).find((name) => !columns?.includes(name));
    if (unknown)
      throw unrecoverable(`The records have no field '${unknown}', which \`types\` names.`, { options: ["types"] });
    if (!this.#gathered) this.encoder.clear();
    this.encoder.add(records, columns, context.types);
    this.#gathered ??= { columns, since: performance.now() };
  }

  /** Builds on the position that it is given, so a segment whose checkpoint did not land is left out of the file. */
  async flush(context: FlushContext): Promise<Flushed> {
    this.#forgetWhatRolledBack(context);
    if (!this.#gathered) return {};
    const { columns, since } = this.#gathered;
    const before = this.#positionIn(context);
    if (!context.required && !isWorthASegment(before.segments, this.encoder.size(), performance.now() - since))
      return { later: true };
    this.#refuseOneTooMany(before.segments);
    const piece = await this.encoder.piece(orderFor(columns, before, context));
    const last = await this.#put(piece.bytes, before);
    this.#gathered = undefined;
    // A transactional page may yet roll back. The header that it chose holds for the rest of the claim all the same.
    this.#savedColumns = columns;
    const header = this.form.columns || !columns ? undefined : [...columns];
    const position: Position = {
      ...this.#beginning,
      segments: before.segments + 1,
      last,
      columns: header,
      ...piece.after,
    };
    return { position };
  }

  /** The segments are kept until a checkpoint says that the file is published, so that a crash can only repeat that. */
  async finish(context: FinishContext): Promise<Finished> {
    const position = this.#positionIn(context);
    if (position.published) {
      await this.destination.discardSegments();
      await this.encoder.discard?.(context);
      return {};
    }
    this.#wholeFile ??= await this.#close(position, context);
    if (!this.#wholeFile) return this.#segmentMissing();
    const publishing = await this.destination.publish(this.#wholeFile, position.progress);
    switch (publishing.kind) {
      case "segment-missing":
        return this.#segmentMissing();
      case "under-way":
        return { again: true, position: { ...position, progress: publishing.progress } };
      case "published":
        return { again: true, position: { ...position, progress: undefined, published: true } };
    }
  }

  /** Writes what the file still lacks, such as the header of an empty one, or a footer. */
  async #close(position: Position, context: FinishContext): Promise<string[] | undefined> {
    const body = chainTo(position.last, await this.destination.list());
    const columns = this.form.columns ?? position.columns ?? context.columns;
    const ending = body && (await this.encoder.ending(orderFor(columns, position, context)));
    if (!body || !ending) return undefined;
    return ending.length === 0 ? body : [...body, await this.#put(ending, position)];
  }

  async #put(bytes: Buffer, { last }: Position): Promise<string> {
    const name = nameAfter(last, bytes.length);
    await this.destination.put(name, bytes);
    return name;
  }

  /** Each try at a transactional page has a transaction of its own, and writes the page's records anew. */
  #forgetWhatRolledBack({ database }: Context): void {
    const { pageTransaction } = handleOf(database);
    if (pageTransaction !== this.#pageTransaction) this.#gathered = undefined;
    this.#pageTransaction = pageTransaction;
  }

  /** The last place is kept for the file's ending. */
  #refuseOneTooMany(segments: number): void {
    const { name, mostSegments } = this.destination;
    if (segments + 1 < mostSegments) return;
    const cure = this.#pageTransaction
      ? "Each transactional page takes one, so leave transactional out or raise producerBatchSize"
      : "Divide the records among several files";
    throw unrecoverable(
      `'${name}' would need more than the ${counted(mostSegments, "block")} that a blob can have. ${cure}.`,
    );
  }

  #segmentMissing(): { startOver: string } {
    return {
      startOver:
        `A part of '${this.destination.name}' that was written earlier is gone. A folder must be the same for every ` +
        "instance, and Storage drops a blob's parts after an idle week, or when the blob is uploaded or deleted.",
    };
  }

  #positionIn({ position }: { position: Json | undefined }): Position {
    return (position as Position | undefined) ?? this.#beginning;
  }
}
