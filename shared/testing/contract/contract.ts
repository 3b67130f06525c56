import type { Database } from "../../database/database.js";
import type { Awaitable } from "../../processor/context.js";
import type { Sink, Source } from "../../processor/parts.js";
import type { Steps } from "../../processor/steps.js";
import type { Processor } from "../../processor/types.js";

/** The records that the suite works with. */
export interface Sample {
  Id: number;
  Text: string;
}

/** What one check has of its own. */
export interface Setting {
  database: Database;
  /** An empty folder, which is deleted afterwards. */
  folder: string;
  /** With ids from 1. A source gives them, a sink is given them, and steps act on them. */
  samples: readonly Sample[];
  /** Set in the check of bad records: make this one a record that a source cannot read, or that steps cannot change. */
  badId: number | undefined;
  /** Creates a table with a name of its own, and gives that name. */
  createTable(columns: string, rows?: readonly object[]): Promise<string>;
  /** Tells the suite of work that it cannot see, such as bytes read from a file or rows that an engine examined. */
  countWork(amount: number): void;
}

/** Gives the options that differ from those that the task began with. */
export type OptionChange<Options> = (setting: Setting, options: Options) => Awaitable<Partial<Options>>;

interface CommonContract<Options> {
  /** Lays the samples out, or makes the place that they go to, and gives the part's options. */
  arrange(setting: Setting): Awaitable<Options>;
  /** For each option that decides which records are read or what is written: a change, which must stop a task. */
  identity: { [Name in keyof Options]?: OptionChange<Options> };
  /** For each other option: a change, through which a task must go on to the same result. */
  harmless?: { [Name in keyof Options]?: OptionChange<Options> };
  /** Further fields that its processor needs, such as `exclusive`. */
  processor?: Partial<Processor>;
}

export interface SourceContract<Options> extends CommonContract<Options> {
  source(options: Options): Source<{ Id: unknown; Text: unknown }>;
}

export interface SinkContract<Options> extends CommonContract<Options> {
  sink(options: Options): Sink<Sample>;
  /** A record that the sink cannot write. */
  spoil(sample: Sample): unknown;
  /** What has been written, in any order, with each sample as often as it is there. */
  written(options: Options, setting: Setting): Awaitable<readonly Sample[]>;
}

export interface StepsContract<Options> extends CommonContract<Options> {
  steps(options: Options): Steps;
  /** The ids of the samples that have been acted on, in any order, each as often as it was. */
  actedOn(options: Options, setting: Setting): Awaitable<readonly number[]>;
  /** Its rejected records list what it has done too, as those of a mend do. */
  listsEveryChange?: boolean;
}

/** How the contract suite can run one source, sink or kind of steps. */
export type Contract<Options> = SourceContract<Options> | SinkContract<Options> | StepsContract<Options>;
