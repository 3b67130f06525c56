import { ignore, within } from "../basics/waiting.js";

type Properties = Record<string, string>;

/** The part of Application Insights' `TelemetryClient` that Spillway calls. */
export interface Telemetry {
  trackEvent(event: { name: string; properties?: Properties; measurements?: Record<string, number> }): void;
  trackMetric(metric: { name: string; value: number; properties?: Properties }): void;
  trackException(report: { exception: Error; properties?: Properties }): void;
  /** The client files a call under the operation that `id` names. */
  trackDependency?(call: {
    id: string;
    name: string;
    dependencyTypeName: string;
    duration: number;
    success: boolean;
    resultCode: string;
    properties: Properties;
  }): void;
  flush(): unknown;
}

interface ReportedTask {
  taskId: string;
  recordType: string;
  /** The W3C `traceparent` of the request that enqueued the task. */
  enqueuedBy?: string | null | undefined;
  /** The `traceparent` of the invocation that drains it. */
  drainedBy?: string | undefined;
}

const FLUSH_LIMIT_MILLISECONDS = 2000;
const FAILURES = ["failed", "timed-out", "crashed-out", "lost"];

/** Says what Spillway reports. No record, parameter or message goes in, and no fault of the client's comes out. */
export class Reporter {
  constructor(private readonly client: Telemetry | undefined) {}

  get enabled(): boolean {
    return this.client !== undefined;
  }

  enqueued(subject: ReportedTask): void {
    this.#send((client) => client.trackEvent({ name: "spillway.enqueued", properties: propertiesOf(subject) }));
  }

  claimEnded(
    subject: ReportedTask,
    end: string,
    measurements: { records: number; durationMilliseconds: number },
  ): void {
    const properties = { ...propertiesOf(subject), end };
    this.#send((client) => client.trackEvent({ name: "spillway.claim.ended", properties, measurements }));
    this.metric("spillway.records", measurements.records, { recordType: subject.recordType });
    this.metric("spillway.claim.duration", measurements.durationMilliseconds, { recordType: subject.recordType });
    this.#joinEnqueueTrace(subject, end, measurements.durationMilliseconds);
  }

  taskFailed(subject: ReportedTask, phase: string): void {
    const properties = { ...propertiesOf(subject), phase };
    this.#send((client) => client.trackEvent({ name: "spillway.task.failed", properties }));
  }

  exception(error: unknown, phase: string, subject?: ReportedTask): void {
    const properties = { ...(subject && propertiesOf(subject)), phase };
    this.#send((client) => client.trackException({ exception: withoutMessage(error, phase), properties }));
  }

  metric(name: string, value: number, properties?: Properties): void {
    this.#send((client) => client.trackMetric({ name, value, properties }));
  }

  async flush(): Promise<void> {
    if (!this.client) return;
    const flushing = (async () => this.client?.flush())();
    await within(FLUSH_LIMIT_MILLISECONDS, flushing.catch(ignore));
  }

  /** Puts the claim in the trace of the request that enqueued its task, however much later it ran. */
  #joinEnqueueTrace(subject: ReportedTask, end: string, duration: number): void {
    const id = operationOf(subject.enqueuedBy);
    if (!id) return;
    // Version 3 of the client keeps a type and a result code only for HTTP, SQL and RPC calls, so these repeat them.
    const properties = { ...propertiesOf(subject), type: "Spillway", end };
    const call = { id, name: subject.recordType, dependencyTypeName: properties.type, properties };
    const outcome = { duration, resultCode: end, success: !FAILURES.includes(end) };
    this.#send((client) => client.trackDependency?.({ ...call, ...outcome }));
  }

  #send(report: (client: Telemetry) => unknown): void {
    const { client } = this;
    if (client) (async () => report(client))().catch(ignore);
  }
}

/** Application Insights calls a trace an operation. */
function operationOf(traceParent: string | null | undefined): string | undefined {
  return traceParent?.split("-")[1];
}

function propertiesOf({ taskId, recordType, enqueuedBy, drainedBy }: ReportedTask): Properties {
  const enqueueOperationId = operationOf(enqueuedBy);
  const drainOperationId = operationOf(drainedBy);
  return {
    taskId,
    recordType,
    ...(enqueueOperationId && { enqueueOperationId }),
    ...(drainOperationId && { drainOperationId }),
  };
}

/** Database and parser errors quote the values that caused them, so only the type and the call frames are sent. */
function withoutMessage(error: unknown, phase: string): Error {
  const original = error instanceof Error ? error : new Error();
  const safe = new Error(`Failed in ${phase}. The message is in the log and in the task's lastError.`);
  safe.name = original.constructor.name;
  const frames = (original.stack ?? "")
    .split("\n")
    .filter((line) => /^ +at .*:\d+:\d+\)?$/.test(line) && !String(original.message).includes(line));
  safe.stack = [`${safe.name}: ${safe.message}`, ...frames].join("\n");
  return safe;
}
