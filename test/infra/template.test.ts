import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compile, hasBicep, NO_BICEP } from "../../scripts/bicep.js";
import { parseConnectionString } from "../../shared/database/sqlserver/connection-string.js";
import { readSettings } from "../../shared/settings/settings.js";
import { startApp } from "../functions/app.js";
import { step, useScratch } from "../support/harness.js";
import { fromRoot, start } from "../support/processes.js";
import { deploy } from "./arm.js";

const scratch = useScratch();
const readJson = (path) => JSON.parse(readFileSync(fromRoot(path), "utf8"));
const skipped = !process.env.CI && !hasBicep();
if (skipped) process.stderr.write(`SKIPPED: the tests of the Azure template. ${NO_BICEP}\n`);

test("host.json gives an instance one wake-up at a time, which the sizing of instances counts on", () => {
  expect(readJson("host.json").extensions.queues).toMatchObject({ batchSize: 1, newBatchThreshold: 0 });
});

test("the example of local settings starts the app, within host.json's functionTimeout", async () => {
  const { functions } = await startApp(readJson("local.settings.example.json").Values);

  expect(functions.has("drain")).toBe(true);
});

describe.skipIf(skipped)("the Azure template", () => {
  let template = {};
  beforeAll(() => {
    template = compile(fromRoot("infra/main.bicep"));
  });

  function deployWith(parameters = {}) {
    const required = { environmentName: "test", location: "westeurope", principalId: "deployer" };
    const { resources, outputs } = deploy(template, { ...required, ...parameters });
    const all = (type) => resources.filter((resource) => resource.type === `Microsoft.${type}`);
    const propertiesOf = (type) => all(type).map(({ properties }) => properties);
    const [app] = propertiesOf("Web/sites");
    const appSettings = Object.fromEntries(app.siteConfig.appSettings.map(({ name, value }) => [name, value]));
    const rule = (name) => all("Insights/scheduledQueryRules").find((alert) => alert.name === name).properties;
    return { outputs, all, propertiesOf, app, appSettings, rule };
  }

  test.each([
    [1000, "00:05:00", "PT15M"],
    [60_000, "00:05:00", "PT15M"],
    [60_001, "00:06:00", "PT15M"],
    [900_000, "00:19:00", "PT45M"],
    [3_600_000, "01:04:00", "PT2H"],
  ])("with a timeout of %i ms, the app starts under a functionTimeout of %s", async (timeout, limit, silence) => {
    const { appSettings, rule } = deployWith({ dispatcherTimeoutMilliseconds: timeout });

    const worker = await startApp({ ...appSettings, WEBSITE_SITE_NAME: "app" }, { telemetry: {}, credential: {} });

    expect(worker.registered.settings.dispatcherTimeoutMilliseconds).toBe(timeout);
    expect(appSettings.AzureFunctionsJobHost__functionTimeout).toBe(limit);
    expect(rule("spillway-drain-silent").windowSize).toBe(silence);
  });

  test("allows exactly the timeouts that the settings do, and has their defaults", () => {
    const { minValue, maxValue } = template.parameters.dispatcherTimeoutMilliseconds;
    for (const outside of [minValue - 1, maxValue + 1]) {
      const { appSettings } = deployWith({ dispatcherTimeoutMilliseconds: outside });
      expect(() => readSettings(appSettings)).toThrow(`from ${minValue} to ${maxValue}`);
    }

    const { connectionString, maxWakeUps, ...defaults } = readSettings({});
    expect(readSettings(deployWith().appSettings)).toMatchObject(defaults);
  });

  test("the wake-up trigger listens to a queue that is created", () => {
    const { all, appSettings } = deployWith();

    const queues = all("Storage/storageAccounts/queueServices/queues").map(({ name }) => name.split("/").at(-1));
    expect(queues).toEqual([readSettings(appSettings).wakeUpQueueName]);
  });

  test.each([
    [{ databaseSku: "Basic" }, 30, 1],
    [{}, 60, 2],
    [{ databaseSku: "S3" }, 200, 9],
    [{ databaseSku: "S3", databaseWorkers: 100 }, 100, 4],
  ])("with %o, the drains and as many HTTP instances fit in %i workers", (parameters, workers, limit) => {
    const { app, appSettings } = deployWith(parameters);
    const { lanes, maxWakeUps, connectionString } = readSettings(appSettings);
    const { maximumInstanceCount } = app.functionAppConfig.scaleAndConcurrency;

    const instances = { timer: 1, http: limit, wakeUp: maxWakeUps };
    const perInstance = lanes + parseConnectionString(connectionString).poolSize;
    expect([maxWakeUps, maximumInstanceCount]).toEqual([limit, 40]);
    expect((instances.timer + instances.http + instances.wakeUp) * perInstance).toBeLessThanOrEqual(workers);
  });

  test.each([
    [{ databaseSku: "S3", maximumInstances: 3 }, 3, 3],
    [{ databaseWorkers: 1600 }, 79, 79],
  ])("with %o, there are at most %i instances and %i wake-ups", (parameters, instances, wakeUps) => {
    const { app, appSettings } = deployWith(parameters);

    expect(app.functionAppConfig.scaleAndConcurrency.maximumInstanceCount).toBe(instances);
    expect(readSettings(appSettings).maxWakeUps).toBe(wakeUps);
  });

  test.each([
    [30, "*/30 * * * * *"],
    [60, "0 * * * * *"],
  ])("a timer of %i seconds is a schedule that the app accepts, and health expects", (seconds, drainSchedule) => {
    const { appSettings } = deployWith({ drainIntervalSeconds: seconds });

    expect(readSettings(appSettings)).toMatchObject({ drainSchedule, pollingIntervalMilliseconds: seconds * 1000 });
  });

  test("each Node version that it offers is deployed as asked, and is tested in the GitHub workflow", () => {
    const [, tested] = /node: (\[.*\])/.exec(readFileSync(fromRoot(".github/workflows/test.yml"), "utf8"));

    for (const nodeVersion of template.parameters.nodeVersion.allowedValues) {
      expect(deployWith({ nodeVersion }).app.functionAppConfig.runtime.version).toBe(nodeVersion);
      expect(JSON.parse(tested)).toContain(Number(nodeVersion));
    }
  });

  test("the SQL administrator is a resource of its own, which a later deployment can change", () => {
    const adminWith = (parameters) => deployWith(parameters).propertiesOf("Sql/servers/administrators");

    expect(adminWith({})).toMatchObject([{ sid: "deployer" }]);
    expect(adminWith({ sqlAdminId: "group" })).toMatchObject([{ sid: "group" }]);
  });

  test("only the endpoint to another team's server waits for approval", () => {
    const connectionsWith = (parameters) =>
      deployWith({ sqlNeedsApproval: true, ...parameters })
        .propertiesOf("Network/privateEndpoints")
        .map(
          (endpoint) =>
            `${endpoint.privateLinkServiceConnections.length} automatic, ${endpoint.manualPrivateLinkServiceConnections.length} manual`,
        );
    const [automatic, manual] = ["1 automatic, 0 manual", "0 automatic, 1 manual"];

    expect(connectionsWith({ existingSqlServerId: "/servers/shop" })).toEqual([automatic, automatic, manual]);
    expect(connectionsWith({})).toEqual([automatic, automatic, automatic]);
  });

  test("nothing accepts a key or a password, and the app and the administrator sign in with tokens", () => {
    const { propertiesOf, appSettings, outputs } = deployWith();

    expect(propertiesOf("Storage/storageAccounts")).toMatchObject([{ allowSharedKeyAccess: false }]);
    expect(propertiesOf("Insights/components")).toMatchObject([{ DisableLocalAuth: true }]);
    expect(propertiesOf("Sql/servers")).toMatchObject([{ administrators: { azureADOnlyAuthentication: true } }]);
    for (const text of [appSettings.DataProcessing__ConnectionString, outputs.SPILLWAY_ADMIN_CONNECTION_STRING.value]) {
      expect(parseConnectionString(text)).toMatchObject({
        authentication: { type: "token-credential" },
        options: { database: "spillway", encrypt: true, trustServerCertificate: false },
      });
    }
  });

  test("storage and the database are private, but for the one address that an administrator names", () => {
    const closed = deployWith();
    const open = deployWith({ sqlAdminIpAddress: "192.0.2.7" });

    expect(closed.propertiesOf("Storage/storageAccounts")).toMatchObject([{ publicNetworkAccess: "Disabled" }]);
    expect(closed.propertiesOf("Sql/servers")).toMatchObject([{ publicNetworkAccess: "Disabled" }]);
    expect(closed.all("Network/privateEndpoints").map(({ name }) => name)).toEqual([
      "pep-blob",
      "pep-queue",
      "pep-sqlServer",
    ]);
    expect(open.propertiesOf("Sql/servers")).toMatchObject([{ publicNetworkAccess: "Enabled" }]);
    expect(open.propertiesOf("Sql/servers/firewallRules")).toEqual([
      { startIpAddress: "192.0.2.7", endIpAddress: "192.0.2.7" },
    ]);
  });

  test("a team's own database is reached privately, and none is created", () => {
    const existingSqlServerId = "/subscriptions/theirs/resourceGroups/data/providers/Microsoft.Sql/servers/shop";
    const { all, propertiesOf, appSettings } = deployWith({
      existingSqlServerId,
      databaseName: "Orders",
      tableName: "Jobs",
    });

    expect([...all("Sql/servers"), ...all("Sql/servers/databases")]).toEqual([]);
    expect(propertiesOf("Network/privateEndpoints").at(-1).privateLinkServiceConnections).toMatchObject([
      { properties: { privateLinkServiceId: existingSqlServerId } },
    ]);
    const { connectionString, tableName } = readSettings(appSettings);
    expect(parseConnectionString(connectionString)).toMatchObject({
      server: "shop.sql.invalid",
      options: { database: "Orders" },
    });
    expect(tableName).toBe("Jobs");
  });

  test("each alert looks for something that the app does report", async () => {
    const queries = new Set();
    const telemetry = {
      trackEvent: ({ name }) => queries.add(`customEvents | where name == "${name}"`),
      trackMetric: ({ name }) => queries.add(`customMetrics | where name == "${name}"`),
      trackException: ({ properties }) =>
        queries.add(`exceptions | where tostring(customDimensions.phase) == "${properties.phase}"`),
      flush() {},
    };
    const queue = scratch.queue([step("Broken", () => Promise.reject(new Error("Broken.")))], { telemetry });
    await queue.enqueue("Broken", { maxAttempts: 1 });
    await queue.drain();
    await expect(scratch.queue([], { telemetry, tableName: "Missing" }).drain()).rejects.toThrow("does not exist");

    const alerts = deployWith().propertiesOf("Insights/scheduledQueryRules");
    expect(alerts.map(({ criteria }) => queries.has(criteria.allOf[0].query))).toEqual([true, true, true]);
  });

  test("azd passes every parameter, with the template's own default, and docs/deploy.md explains each", () => {
    const { parameters } = readJson("infra/main.parameters.json");
    const manual = readFileSync(fromRoot("docs/deploy.md"), "utf8");

    expect(Object.keys(parameters)).toEqual(Object.keys(template.parameters));
    for (const [name, { value }] of Object.entries(parameters)) {
      const [, variable, fallback = ""] = /^\$\{(\w+)(?:=(.*))?\}$/.exec(value);
      expect(fallback, name).toBe(String(template.parameters[name].defaultValue ?? ""));
      if (variable.startsWith("SPILLWAY_")) expect(manual).toContain(`\`${variable}\``);
    }
  });

  test("check:infra fails on a misspelt property, of which Bicep only warns", async () => {
    const module = join(scratch.folder, "storage.bicep");
    cpSync(fromRoot("infra/modules/storage.bicep"), module);
    writeFileSync(module, readFileSync(module, "utf8").replace("allowSharedKeyAccess", "allowSharedKeyAcces"));

    const { code, stderr } = await start("scripts/check-infra.js", [module]).exited;

    expect([code, stderr]).toEqual([1, expect.stringMatching(/Warning BCP\d+: .*"allowSharedKeyAcces"/)]);
  });
});
