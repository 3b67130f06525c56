import { credentialFor, type TokenCredential } from "../shared/database/credential.js";
import type { Telemetry } from "../shared/reporting/telemetry.js";

interface Sdk {
  TelemetryClient: new (
    connectionString: string,
    options: { useGlobalProviders: boolean },
  ) => Telemetry & { config: { aadTokenCredential?: unknown; azureMonitorOpenTelemetryOptions?: unknown } };
}

/**
 * Application Insights, if the app is connected to it. The package takes over a second to import, so that happens
 * at the first thing there is to report, and never at start-up.
 */
export function applicationInsights(
  environment: NodeJS.ProcessEnv,
  credential: TokenCredential | undefined,
  load: () => Promise<Sdk> = () => import("applicationinsights") as Promise<Sdk>,
): Telemetry | undefined {
  const connectionString = environment.APPLICATIONINSIGHTS_CONNECTION_STRING;
  if (!connectionString) return undefined;
  const authentication = environment.APPLICATIONINSIGHTS_AUTHENTICATION_STRING ?? "";

  async function start(connectionString: string): Promise<Telemetry> {
    // Global providers would instrument HTTP, and report every request that the host already reports.
    const client = new (await load()).TelemetryClient(connectionString, { useGlobalProviders: false });
    if (environment.WEBSITE_SITE_NAME) {
      // The host's own name for this app. Left to itself, such a client calls it `unknown_service`.
      const { resourceFromAttributes } = await import("@opentelemetry/resources");
      const names = {
        "service.name": environment.WEBSITE_SITE_NAME,
        "service.instance.id": environment.WEBSITE_INSTANCE_ID,
      };
      client.config.azureMonitorOpenTelemetryOptions = { resource: resourceFromAttributes(names) };
    }
    if (/Authorization=AAD/i.test(authentication)) {
      const clientId = /ClientId=([^;]+)/i.exec(authentication)?.[1];
      client.config.aadTokenCredential = credential ?? credentialFor({ kind: "managed-identity", clientId });
    }
    return client;
  }

  let started: Promise<Telemetry> | undefined;
  const client = () => {
    started ??= start(connectionString);
    return started;
  };
  return {
    trackEvent: async (event) => (await client()).trackEvent(event),
    trackMetric: async (metric) => (await client()).trackMetric(metric),
    trackException: async (report) => (await client()).trackException(report),
    trackDependency: async (call) => (await client()).trackDependency?.(call),
    flush: async () => (await started)?.flush(),
  };
}
