import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bytesOf } from "../../basics/bytes.js";
import { type Database, handleOf } from "../../database/database.js";
import { quoteName } from "../../database/identifiers.js";
import { tableSink } from "../../etl/tables/sink/table-sink.js";
import type { Sink, Source } from "../../processor/parts.js";
import { RejectRecord } from "../../processor/signals.js";
import type { Processor } from "../../processor/types.js";
import type { Contract, Sample, Setting } from "./contract.js";
import { Meter } from "./meter.js";

export interface Place {
  database: Database;
  schemaName?: string | undefined;
}

export interface Samples {
  count: number;
  /** The length of each one's text. */
  width?: number;
  badId?: number;
}

/** One check's tables, files and samples, and a processor around the part that is on trial. */
export class Trial<Options> {
  readonly meter = new Meter();
  readonly setting: Setting;
  options!: Options;
  /** Where a source's records go. */
  #received = "";
  readonly #tables: string[] = [];
  readonly #name = `contract_${randomBytes(6).toString("hex")}`;

  private constructor(
    readonly contract: Contract<Options>,
    readonly place: Place,
    folder: string,
    { count, width = 8, badId }: Samples,
  ) {
    this.setting = {
      database: place.database,
      folder,
      samples: Array.from({ length: count }, (_, index) => ({
        Id: index + 1,
        Text: `é${index + 1}`.padEnd(width, "x"),
      })),
      badId,
      createTable: (columns, rows) => this.#createTable(columns, rows),
      countWork: (amount) => {
        this.meter.work += amount;
      },
    };
  }

  static async run<Options, Result>(
    contract: Contract<Options>,
    place: Place,
    samples: Samples,
    check: (trial: Trial<Options>) => Promise<Result>,
  ): Promise<Result> {
    const trial = new Trial(contract, place, await mkdtemp(join(tmpdir(), "spillway-contract-")), samples);
    try {
      trial.options = await contract.arrange(trial.setting);
      if ("source" in contract) trial.#received = await trial.#createTable("Id int NOT NULL");
      return await check(trial);
    } finally {
      for (const table of trial.#tables.reverse()) await place.database.query(`DROP TABLE ${table}`);
      await rm(trial.setting.folder, { recursive: true, force: true });
    }
  }

  /** The ids that should arrive. */
  get goodIds(): number[] {
    return this.setting.samples.flatMap(({ Id }) => (Id === this.setting.badId ? [] : Id));
  }

  /** The ids that have arrived, in order. One that came with the wrong text is negative. */
  async arrivedIds(): Promise<number[]> {
    const { contract, options, setting } = this;
    const ids =
      "steps" in contract
        ? await contract.actedOn(options, setting)
        : "sink" in contract
          ? (await contract.written(options, setting)).map((sample) => this.#idOf(sample))
          : (await setting.database.query<Sample>(`SELECT Id FROM ${this.#received}`)).map(({ Id }) => Id);
    return ids.toSorted((a, b) => a - b);
  }

  processor(options: Options = this.options): Processor {
    const { contract } = this;
    const common = { recordType: this.#name, maxRejected: 1, maxAttempts: 1, ...contract.processor };
    if ("steps" in contract) return { ...common, steps: contract.steps(options) };
    if ("sink" in contract) {
      const sink = this.#weighed(contract.sink(options)) as Sink<unknown>;
      return { ...common, source: this.#samples(contract.spoil), sink };
    }
    return { ...common, source: contract.source(options), sink: this.#receiver(), transactional: true };
  }

  watch<Result>(measured: () => Promise<Result>): Promise<Result> {
    return this.meter.watch(handleOf(this.place.database).driver, measured);
  }

  #idOf({ Id, Text }: { Id: unknown; Text: unknown }): number {
    return this.setting.samples[Number(Id) - 1]?.Text === Text ? Number(Id) : -Number(Id);
  }

  #samples(spoil: (sample: Sample) => unknown): Source<unknown> {
    const { samples, badId } = this.setting;
    // Wide samples come one to a page, so that only what the sink holds on to adds up.
    const most = bytesOf(samples[0]) > 1000 ? 1 : Infinity;
    return {
      fetch({ cursor, limit }) {
        const end = Number(cursor) + Math.min(limit, most);
        const records = samples
          .slice(Number(cursor), end)
          .map((each) => (each.Id === badId ? spoil(each) : { ...each }));
        return { records, nextCursor: end < samples.length ? String(end) : null };
      },
    };
  }

  /** A sink holds what it was given until it lets a checkpoint be made. */
  #weighed(sink: Sink<Sample>): Sink<Sample> {
    let held = 0;
    return {
      ...sink,
      write: (records, context) => {
        held += bytesOf(records);
        this.meter.hold(held);
        return sink.write(records, context);
      },
      lifecycle: {
        ...sink.lifecycle,
        async flush(context) {
          const flushed = await sink.lifecycle?.flush?.(context);
          if (!flushed?.later) held = 0;
          return flushed;
        },
      },
    };
  }

  /** It rejects the bad record itself, if the source could read it. */
  #receiver(): Sink<unknown> {
    const table = tableSink({ table: this.#received, mode: "insert" });
    return {
      batchSize: 1000,
      write: async (records, context) => {
        this.meter.hold(bytesOf(records));
        const ids = records.map((record) => this.#idOf(record as Sample));
        if (ids.some((id) => Math.abs(id) === this.setting.badId)) throw new RejectRecord("It is the bad record.");
        await table.write(
          ids.map((Id) => ({ Id })),
          context,
        );
      },
    };
  }

  async #createTable(columns: string, rows: readonly object[] = []): Promise<string> {
    const { database, schemaName } = this.place;
    const schema = schemaName && database.engine === "sqlserver" ? `${schemaName}.` : "";
    const table = `${schema}${this.#name}_${this.#tables.length}`;
    await database.query(`CREATE TABLE ${table} (${columns})`);
    this.#tables.push(table);
    await database.transaction(async () => {
      for (const row of rows) {
        const names = Object.keys(row);
        const quoted = names.map((name) => quoteName(database.engine, name));
        await database.execute(`INSERT INTO ${table} (${quoted.join(", ")}) VALUES (@${names.join(", @")})`, row);
      }
    });
    return table;
  }
}
