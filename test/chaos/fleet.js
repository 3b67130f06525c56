import { fork } from "node:child_process";
import { once } from "node:events";
import { within } from "../../dist/shared/basics/waiting.js";
import { parseConnectionString } from "../../dist/shared/database/sqlserver/connection-string.js";
import { startProxy } from "./proxy.js";

const settingsFor = (engine) => ({
  Lanes: 3,
  ProducerBatchSize: 10,
  ConsumerBatchSize: 5,
  // A step must fit in half a slice. If even an empty one does not, as on a busy server, every step shrinks to one row.
  SliceMilliseconds: engine === "sqlserver" ? 4000 : 400,
  DispatcherTimeoutMilliseconds: 20_000,
  PollingIntervalMilliseconds: 50,
  RetryDelayMilliseconds: 0,
  MaxCrashes: 0,
});

/** A place for one worker process, which is started again whenever it is killed. */
class Worker {
  /** Exits that nobody asked for, and deadlocks. */
  surprises = [];

  constructor(name, env, proxy, withoutFence) {
    Object.assign(this, { name, env, proxy });
    this.execArgv = withoutFence ? ["--import", new URL("without-fence.js", import.meta.url).href] : [];
    this.#start();
  }

  #start() {
    this.process = fork(new URL("worker.js", import.meta.url), { env: this.env, execArgv: this.execArgv });
    this.process.on("message", ({ problem }) => problem && this.surprises.push(`${this.name} met ${problem}`));
    this.ready = once(this.process, "message");
    this.exited = once(this.process, "exit").then(([code, signal]) => {
      if (code) this.surprises.push(`${this.name} exited with code ${code}`);
      if (signal && !this.retired) this.#start();
    });
  }

  /** False if the process does not end by itself once it has stopped its service and closed its database. */
  async retire() {
    this.retired = true;
    await within(30_000, Promise.race([this.ready, this.exited]));
    if (this.process.connected) this.process.disconnect();
    const ended = (await within(30_000, this.exited)) !== "overdue";
    this.process.kill("SIGKILL");
    this.proxy?.close();
    return ended;
  }
}

export async function startWorkers(scratch, { count, ledger, withoutFence, withoutLock }) {
  const settings = Object.entries(settingsFor(scratch.engine)).map(([name, value]) => [
    `DataProcessing__${name}`,
    value,
  ]);
  const workers = [];
  for (let index = 0; index < count; index++) {
    const name = `${scratch.schemaName}-${index}`;
    const env = {
      ...scratch.env,
      ...Object.fromEntries(settings),
      CHAOS_LEDGER: ledger,
      CHAOS_FOLDER: scratch.folder,
      CHAOS_WITHOUT_LOCK: withoutLock,
    };
    let proxy;
    if (scratch.engine === "sqlserver") {
      const { server, options } = parseConnectionString(scratch.connectionString);
      proxy = await startProxy(server, options.port ?? 1433);
      const rest = scratch.connectionString.replace(/(^|;)\s*(Server|Data Source|Encrypt)\s*=[^;]*/gi, "");
      env.DataProcessing__ConnectionString = `Server=127.0.0.1,${proxy.port};Encrypt=false;App=${name};${rest}`;
    }
    workers.push(new Worker(name, env, proxy, withoutFence));
  }
  return workers;
}
