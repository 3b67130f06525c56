import { setTimeout } from "node:timers/promises";
import { killSession } from "../support/sessions.js";
import { LIVE_RECORD_TYPES } from "./live-tables.js";

/** On SQLite, the session that holds the task's lock. On a server, every session of the worker. */
async function killSessions({ scratch, worker, task }) {
  const sql =
    scratch.engine === "sqlite"
      ? "SELECT SessionId AS id FROM DataTaskRequestsLocks WHERE Name = 'Excalibur.DataTask.' || replace(@id, '-', '')"
      : "SELECT session_id AS id FROM sys.dm_exec_sessions WHERE program_name = @name";
  const sessions = await scratch.database.query(sql, { id: task.id, name: worker.name });
  // A session may end by itself in between.
  const results = await Promise.allSettled(sessions.map(({ id }) => killSession(scratch, id)));
  return results.some(({ status }) => status === "fulfilled");
}

function freeze({ worker: { process }, random, later }) {
  later(setTimeout(random(400)).then(() => process.kill("SIGCONT")));
  return process.kill("SIGSTOP");
}

/** An operator stops the task, or its whole, and lets it go on a moment later. */
const operate =
  (stop, goOn) =>
  async ({ queue, task, random, later }) => {
    const id = task.partitionOf ?? task.id;
    const isLive = LIVE_RECORD_TYPES.includes(task.recordType) || task.recordType.startsWith("Migration:");
    if (isLive && stop === "cancel") return false;
    // The task may have ended or been removed, or another control may have got there first. Any other error fails the run.
    const expected = task.recordType === "Doomed" ? ["conflict", "not-found"] : ["conflict"];
    const attempt = (control) =>
      queue[control](id).then(
        () => true,
        (error) => (expected.includes(error.code) ? false : Promise.reject(error)),
      );
    if (!(await attempt(stop))) return false;
    later(setTimeout(random(400)).then(() => attempt(goOn)));
    return true;
  };

/** Each is aimed at a worker that holds a claim, and says whether it happened. */
const FAULTS = [
  { name: "SIGKILL", weight: 2, inject: ({ worker }) => worker.process.kill("SIGKILL") },
  { name: "SIGSTOP, then SIGCONT", weight: 2, inject: freeze },
  { name: "session killed", weight: 3, inject: killSessions },
  { name: "session killed while stopped", weight: 3, inject: (aim) => freeze(aim) && killSessions(aim) },
  { name: "paused, then resumed", weight: 2, inject: operate("pause", "resume") },
  { name: "cancelled, then retried", weight: 2, inject: operate("cancel", "retry") },
  {
    name: "logins refused",
    weight: 1,
    needsProxy: true,
    inject({ worker, random }) {
      worker.proxy.failOver(random(3000));
      return true;
    },
  },
  {
    name: "link cut",
    weight: 2,
    needsProxy: true,
    inject({ worker }) {
      worker.proxy.cut();
      return true;
    },
  },
  {
    name: "traffic swallowed",
    weight: 1,
    needsProxy: true,
    inject({ worker, random, later }) {
      // Sometimes for longer than a claim takes to give up on a silent link.
      later(setTimeout(random(8000)).then(worker.proxy.swallow()));
      return true;
    },
  },
  {
    name: "commit's reply lost",
    weight: 4,
    needsProxy: true,
    inject: ({ worker }) => worker.proxy.loseCommitReply(500),
  },
];

export function chooseFault(engine, random) {
  const usable = FAULTS.filter(({ needsProxy }) => !needsProxy || engine === "sqlserver");
  const tickets = usable.flatMap((fault) => Array(fault.weight).fill(fault));
  return tickets[random(tickets.length)];
}
