import { z } from "zod";
import { describeProblems, invalid, messageOf, parseRequest, problemsOf, SpillwayError } from "../basics/errors.js";
import type { Registry } from "../processor/registry.js";
import type { ParametersOption } from "../processor/required-parameters.js";
import type { Processor } from "../processor/types.js";
import { type Schedule, scheduleSchema } from "../settings/schedule.js";
import { workflowName } from "./requests.js";
import { checkWorkflow, type WorkflowDefinition, type WorkflowTask } from "./workflows.js";

export type DefinedTask<Input, Name extends string> = {
  processor: Processor<Input>;
} & Omit<WorkflowTask<Name>, "recordType" | "parameters"> &
  NoInfer<ParametersOption<Input>>;

/** What `defineWorkflow` gives. */
export interface Workflow<Name extends string = string> extends WorkflowDefinition<Name> {
  readonly name: string;
  readonly schedule?: Schedule | undefined;
}

const definitionSchema = z.strictObject({
  name: workflowName,
  schedule: scheduleSchema.optional(),
  tasks: z.record(
    z.string(),
    z.looseObject({ processor: z.looseObject({ recordType: z.string() }, "Expected a processor") }),
  ),
});

function invalidWorkflow(name: unknown, reason: string): SpillwayError {
  return new SpillwayError("invalid-processor", `Workflow '${String(name)}' is invalid. ${reason}.`);
}

/** A workflow that its schedule starts, or `enqueueWorkflow` by its name. Give it to the queue in `workflows`. */
export function defineWorkflow<Inputs>(definition: {
  name: string;
  schedule?: Schedule | undefined;
  tasks: { [Name in keyof Inputs]: DefinedTask<Inputs[Name], NoInfer<keyof Inputs & string>> };
}): Workflow<keyof Inputs & string> {
  try {
    const { name, schedule } = parseRequest(definitionSchema, definition);
    const given = Object.entries(definition.tasks as Record<string, DefinedTask<unknown, string>>);
    const tasks = Object.fromEntries(
      given.map(([name, { processor, ...task }]) => [name, { ...task, recordType: processor.recordType }]),
    );
    checkWorkflow({ tasks });
    return Object.freeze({ name, schedule, tasks }) as Workflow<keyof Inputs & string>;
  } catch (error) {
    throw invalidWorkflow(definition?.name, messageOf(error).replace(/\.$/, ""));
  }
}

/** The workflows that one queue was given. Names are matched without regard to case. */
export class NamedWorkflows {
  readonly #byName = new Map<string, Workflow>();

  constructor(
    readonly all: readonly Workflow[],
    registry: Registry,
  ) {
    for (const workflow of all) {
      if (typeof workflow?.name !== "string")
        throw new TypeError("Expected `workflows` to hold what defineWorkflow gives.");
      const { name, schedule } = workflow;
      if (this.#byName.has(name.toLowerCase())) throw invalidWorkflow(name, "Another workflow has the same name");
      if (schedule && registry.find(name)?.processor.schedule)
        throw invalidWorkflow(name, "A processor with a schedule has the same name");
      for (const [taskName, task] of Object.entries(workflow.tasks)) {
        const fault = faultIn(task, registry);
        if (fault) throw invalidWorkflow(name, `tasks.${taskName}: ${fault}`);
      }
      this.#byName.set(name.toLowerCase(), workflow);
    }
  }

  /** What is to be enqueued, without the schedule of a defined workflow. */
  resolve(given: string | WorkflowDefinition | Workflow): WorkflowDefinition & { name?: string } {
    if (typeof given !== "string") {
      if (!("name" in Object(given))) return given;
      const { name, tasks } = given as Workflow;
      return { name: parseRequest(workflowName, name, ["name"]), tasks };
    }
    const found = this.#byName.get(given.toLowerCase());
    if (found) return this.resolve(found);
    throw invalid(
      "name",
      `No workflow has the name '${given}'. Known workflows: ${this.all.map(({ name }) => name).join(", ") || "none"}`,
    );
  }
}

function faultIn({ recordType, parameters }: WorkflowTask, registry: Registry): string | undefined {
  const processor = registry.find(recordType)?.processor;
  if (!processor) return `It needs '${recordType}'. Add that to the processors`;
  try {
    const schema = processor.parameters;
    const parsed = schema?.safeParse(parameters);
    const error = parsed?.error && (parameters === undefined ? schema?.safeParse({}).error : parsed.error);
    return error && describeProblems(problemsOf(error, ["parameters"]));
  } catch {
    // A schema with an asynchronous check can be asked only at enqueue.
    return undefined;
  }
}
