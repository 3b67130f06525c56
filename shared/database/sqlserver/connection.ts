import { PassThrough } from "node:stream";
import tedious from "tedious";
import { onAbort, Serial } from "../../basics/waiting.js";
import { DEFAULT_TIMEOUT_MILLISECONDS, type RequestOptions, type Row, type Session, type Values } from "../driver.js";
import { interrupted } from "../transaction.js";
import { connectionLost, withMessage } from "./errors.js";
import { forgetTransaction, isClosed, openTransactionOf, sendWithoutDelay } from "./internals.js";
import { bind, parametersOf } from "./parameters.js";
import { type Done, PreparedStatements, toRow } from "./prepared.js";
import { guarded, isFromGuard, rowCountIn, withRowCount } from "./wrapping.js";

export interface BulkColumn {
  name: string;
  type: "text" | "binary" | "float" | "integer";
  /** For text and binary: at most 4,000 characters or 8,000 bytes, or else Infinity. */
  length?: number;
}

/** A `tedious` connection with promises, cancellation and a queue, since the protocol allows one request at a time. */
export class SqlServerConnection implements Session {
  readonly #tds: tedious.Connection;
  readonly #prepared: PreparedStatements;
  readonly #turns = new Serial();
  readonly #lost = new AbortController();
  readonly lost: AbortSignal = this.#lost.signal;
  /** Known to exist and to hold no row. A rollback or a reset may drop such a table, so those forget them all. */
  readonly emptyTemporaryTables = new Set<string>();

  constructor(tds: tedious.Connection) {
    this.#tds = tds;
    this.#prepared = new PreparedStatements(tds);
    sendWithoutDelay(tds);
    tds.on("error", (error) => void this.close(connectionLost(error)));
    tds.once("end", () => this.#lost.abort(connectionLost(Object.assign(new Error("it ended."), { code: "ESOCKET" }))));
  }

  get busy(): boolean {
    return this.#turns.busy;
  }

  get openTransaction(): unknown {
    return openTransactionOf(this.#tds);
  }

  async query(sql: string, values: Values = {}, options?: RequestOptions): Promise<Row[]> {
    const rows: Row[] = [];
    let full = false;
    await this.#send(options, (done) => {
      const text = this.openTransaction ? guarded(sql) : sql;
      const parameters = parametersOf(sql, values);
      // The rest still arrives, since cancelling would doom an open transaction. It is only not kept.
      const keep = (row: Row) => {
        if (full) return;
        rows.push(row);
        full = options?.enough?.(Object.values(row)) ?? false;
      };
      if (options?.repeats && this.#prepared.run(text, parameters, keep, done)) return;
      const request = new tedious.Request(text, done);
      bind(request, parameters);
      request.on("row", (columns) => keep(toRow(columns)));
      this.#tds.execSql(request);
    });
    return rows;
  }

  async execute(sql: string, values?: Values, options?: RequestOptions): Promise<number> {
    return rowCountIn(await this.query(withRowCount(sql), values, options));
  }

  script(sql: string, options?: RequestOptions): Promise<void> {
    return this.#send(options, (done) => this.#tds.execSqlBatch(new tedious.Request(sql, done)));
  }

  /** @param rows already encoded as TDS row tokens. */
  bulkLoad(table: string, columns: BulkColumn[], rows: Iterable<Buffer>, options?: RequestOptions): Promise<void> {
    const { NVarChar, VarBinary, Float, Int } = tedious.TYPES;
    const types = { text: NVarChar, binary: VarBinary, float: Float, integer: Int };
    return this.#send(options, (done) => {
      const load = this.#tds.newBulkLoad(table, { keepNulls: true }, done);
      for (const { name, type, length } of columns) load.addColumn(name, types[type], length ? { length } : {});
      function* message() {
        yield load.getColMetaData();
        yield* rows;
        yield load.createDoneToken();
      }
      // The driver has no option for rows that are already encoded, so its encoder is swapped for a plain pipe.
      Object.assign(load, { rowToPacketTransform: new PassThrough() });
      this.#tds.execBulkLoad(load, message() as Iterable<never>);
    });
  }

  begin(options?: RequestOptions): Promise<void> {
    return this.#send(options, (done) => this.#tds.beginTransaction(done));
  }

  commit(options?: RequestOptions): Promise<void> {
    options?.signal?.throwIfAborted();
    // Cancelling a commit under way would only make its outcome unknown.
    return this.#send({ ...options, signal: undefined }, (done) => this.#tds.commitTransaction(done));
  }

  async rollback(): Promise<void> {
    this.emptyTemporaryTables.clear();
    try {
      await this.#send({}, (done) => (this.openTransaction ? this.#tds.rollbackTransaction(done) : done()));
    } catch (error) {
      await this.close(connectionLost(error));
      throw error;
    }
  }

  setSavepoint(options?: RequestOptions): Promise<void> {
    return this.script("SAVE TRANSACTION spillway", options);
  }

  rollbackToSavepoint(options?: RequestOptions): Promise<void> {
    this.emptyTemporaryTables.clear();
    return this.script("ROLLBACK TRANSACTION spillway", options);
  }

  giveWay(lockWaitMilliseconds: number | null): Promise<void> {
    const priority = lockWaitMilliseconds === null ? "NORMAL" : "LOW";
    return this.script(`SET DEADLOCK_PRIORITY ${priority}; SET LOCK_TIMEOUT ${Math.ceil(lockWaitMilliseconds ?? -1)}`);
  }

  async reset(): Promise<boolean> {
    this.#prepared.forget();
    this.emptyTemporaryTables.clear();
    await this.#send({}, (done) => this.#tds.reset(done));
    return true;
  }

  async close(cause: Error = connectionLost("it was closed.")): Promise<void> {
    this.#lost.abort(cause);
    this.#tds.close();
  }

  #send(options: RequestOptions = {}, start: (done: Done) => void): Promise<void> {
    const { signal, timeoutMilliseconds = DEFAULT_TIMEOUT_MILLISECONDS } = options;
    return this.#turns.run(async () => {
      this.lost.throwIfAborted();
      signal?.throwIfAborted();
      let cancelled: { reason: unknown } | undefined;
      const cancel = (reason: unknown) => {
        cancelled ??= { reason };
        this.#tds.cancel();
      };
      // The driver's own timer stops at the first packet of the reply, so it would miss a link that dies after it.
      const timer = timeoutMilliseconds
        ? setTimeout(() => cancel(timedOut(timeoutMilliseconds)), timeoutMilliseconds)
        : 0;
      const stopListening = onAbort(signal, () => cancel(signal?.reason));
      try {
        const error = await new Promise<Error | null | undefined>(start);
        if (!error) return;
        if (isClosed(this.#tds)) await this.close(connectionLost(error));
        this.lost.throwIfAborted();
        if (isFromGuard(error)) {
          forgetTransaction(this.#tds);
          throw interrupted();
        }
        throw cancelled ? cancelled.reason : withMessage(error);
      } finally {
        clearTimeout(timer);
        stopListening();
      }
    });
  }
}

function timedOut(milliseconds: number): Error {
  return Object.assign(new Error(`The SQL request did not finish within ${milliseconds} ms.`), { code: "ETIMEOUT" });
}
