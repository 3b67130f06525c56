import { expect, test } from "vitest";
import { createQueue } from "../../shared/index.js";
import { nextTick } from "../../shared/settings/ncrontab.js";
import { readSettings } from "../../shared/settings/settings.js";

const read = (settings) =>
  readSettings(Object.fromEntries(Object.entries(settings).map(([name, value]) => [`DataProcessing__${name}`, value])));

test("with no variables, every setting has its default", () => {
  expect(readSettings({ PATH: "/bin" })).toEqual({
    connectionString: "sqlite:.spillway/app.db",
    schemaName: "DataProcessor",
    tableName: "DataTaskRequests",
    queueSize: 5000,
    maxAttempts: 3,
    maxCrashes: 10,
    retryDelayMilliseconds: 5000,
    dispatcherTimeoutMilliseconds: 60_000,
    lanes: 4,
    drainSchedule: "*/5 * * * * *",
    drainBudgetMilliseconds: 210_000,
    pollingIntervalMilliseconds: 5000,
    drainTimeoutSeconds: 30,
    unhealthyThreshold: 3,

    maxWakeUps: 8,
  });
});

test("names are read in any case, and with a colon as .NET writes them", () => {
  const settings = readSettings({ DATAPROCESSING__LANES: " 7 ", "DataProcessing:MaxAttempts": "9" });
  expect(settings).toMatchObject({ lanes: 7, maxAttempts: 9 });
});

test.each([
  ["DispatcherTimeoutMilliseconds", "999"],
  ["DispatcherTimeoutMilliseconds", "3600001"],
  ["DispatcherTimeoutMilliseconds", "60s"],
  ["Lanes", ""],
  ["Lanes", "0"],
  ["Lanes", "1.5"],
  ["SchemaName", "x]; DROP TABLE y"],
  ["ProducerBatchSize", "5001"],
  ["ConsumerBatchSize", "5001"],
  ["SliceMilliseconds", "60000"],
  ["DrainSchedule", "every minute"],
  ["DrainSchedule", "0 0 0 31 2 *"],
  ["DrainSchedule", "0 0 0 L * *"],
  ["Lanez", "4"],
])("%s=%j stops start-up with a message that names it", (name, value) => {
  expect(() => read({ [name]: value })).toThrow(`DataProcessing__${name}`);
});

test("a bad setting's message does not quote the connection string", () => {
  expect(() => read({ ConnectionStrings: "Password=hunter2" })).toThrow(/^(?!.*hunter2)/);
});

test.each([
  ["*/5 * * * * *", "2026-03-01T10:00:05.000Z"],
  ["0 30 9 * * *", "2026-03-02T09:30:00.000Z"],
  ["30 9 * * *", "2026-03-02T09:30:00.000Z"],
  ["0 0 0 13 * Fri", "2026-03-13T00:00:00.000Z"],
])("the schedule %s is read with seconds first, in UTC", (schedule, tick) => {
  expect(nextTick(schedule, new Date("2026-03-01T10:00:00Z")).toISOString()).toBe(tick);
});

test("createQueue opens a connection string, and warns of one that its database does not match", async () => {
  const warnings = [];
  const options = { processors: [], logger: { ...console, warn: (line) => warnings.push(line) } };
  const { database } = createQueue({ ...options, connectionString: "sqlite::memory:" });

  createQueue({ ...options, database, connectionString: "sqlite::memory:" });
  createQueue({ ...options, database, ...readSettings({}) });
  expect([await database.query("SELECT 1 AS One"), warnings]).toEqual([[{ One: 1 }], []]);

  createQueue({ ...options, database, connectionString: "Server=elsewhere;User ID=u;Password=secret" });
  expect(warnings).toEqual([expect.stringMatching(/^(?!.*secret).*not opened with this `connectionString`/)]);
  await database.close();
});
