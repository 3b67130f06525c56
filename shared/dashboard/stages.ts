import { getOrAdd } from "../basics/collections.js";
import { STATES, STOPPED } from "./states.js";
import type { State, Task, Workflow } from "./wire.js";

const MOST_COLUMNS = 24;
const COLUMNS_WHEN_FOLDED = 4;
const MOST_STOPS_UNFOLDED = 3;
const MOST_IN_A_COLUMN = 10;

/** One box of the graph: a task, or the tasks of one column that share a state. */
export interface Box {
  key: string;
  state: State;
  tasks: [Task, ...Task[]];
  column: number;
  /** Only those in earlier columns. */
  parents: Set<Box>;
}

function childrenOf(parentsOf: Iterable<[string, string[]]>): Map<string, string[]> {
  const children = new Map<string, string[]>();
  for (const [name, parents] of parentsOf) {
    for (const parent of parents) getOrAdd(children, parent, () => []).push(name);
  }
  return children;
}

/** The names of the unfinished tasks that come after one, nearest first. */
export function blockedBy(name: string, { tasks, dependencies }: Workflow): string[] {
  const children = childrenOf(Object.entries(dependencies));
  const reached = new Set(children.get(name));
  for (const each of reached) for (const child of children.get(each) ?? []) reached.add(child);
  return [...reached].filter((each) => tasks[each] && tasks[each].state !== "completed");
}

/** Each task's longest chain of dependencies. It does not recurse, because a chain may be 10,000 long. */
function depthsOf(parentsOf: Map<string, string[]>): Map<string, number> {
  const children = childrenOf(parentsOf);
  const unmet = new Map<string, number>();
  const depths = new Map<string, number>();
  for (const [name, parents] of parentsOf) {
    unmet.set(name, parents.length);
    if (parents.length === 0) depths.set(name, 0);
  }
  // A map's loop also visits what is added during it, and so goes through the depths in order.
  for (const [name, depth] of depths) {
    for (const child of children.get(name) ?? []) {
      unmet.set(child, Number(unmet.get(child)) - 1);
      if (unmet.get(child) === 0) depths.set(child, depth + 1);
    }
  }
  return depths;
}

function groupByState(tasks: Task[], column: number): Box[] {
  return STATES.flatMap((state) => {
    const [first, ...rest] = tasks.filter((task) => task.state === state);
    if (!first) return [];
    const key = rest.length > 0 ? `${column} ${state}` : first.id;
    return [{ key, state, tasks: [first, ...rest], column, parents: new Set<Box>() }];
  });
}

/**
 * The stage at which each column starts. In a folded workflow, a stage that has stopped or is under way, and the stage
 * after it, keep columns of their own, so that a line runs from the task to what it blocks.
 */
function columnStarts(stages: Task[][]): Set<number> {
  if (stages.length <= MOST_COLUMNS) return new Set(stages.keys());
  const stops = [...STOPPED, "running", "queued"]
    .flatMap((state) => stages.flatMap((tasks, stage) => (tasks.some((task) => task.state === state) ? [stage] : [])))
    .slice(0, MOST_STOPS_UNFOLDED);
  if (stops.length > 0) return new Set([0, ...stops.flatMap((stage) => [stage, stage + 1, stage + 2])]);
  const stagesAColumn = Math.ceil(stages.length / COLUMNS_WHEN_FOLDED);
  return new Set([...stages.keys()].filter((stage) => stage % stagesAColumn === 0));
}

/**
 * The workflow's boxes, column by column. Their number is bounded whatever its size: a crowded column is grouped by
 * state, and the stages of a very long workflow share columns.
 */
export function stagesOf({ tasks, dependencies }: Workflow): Box[][] {
  const parentsOf = new Map(Object.entries(dependencies));
  const depths = depthsOf(parentsOf);
  const stages: Task[][] = Array.from({ length: Math.max(0, ...depths.values()) + 1 }, () => []);
  for (const [name, task] of Object.entries(tasks)) stages[depths.get(name) ?? 0]?.push(task);
  const starts = [...columnStarts(stages)].filter((stage) => stage < stages.length).sort((a, b) => a - b);

  const columns = starts.map((start, column) => {
    const shared = stages.slice(start, starts[column + 1]);
    const all = shared.flat();
    return shared.length > 1 || all.length > MOST_IN_A_COLUMN
      ? groupByState(all, column)
      : all.flatMap((task) => groupByState([task], column));
  });
  const boxOf = new Map(columns.flat().flatMap((box) => box.tasks.map(({ name }) => [name, box] as const)));
  for (const [name, parents] of parentsOf) {
    const box = boxOf.get(name);
    for (const parent of parents.map((parentName) => boxOf.get(parentName))) {
      if (box && parent && parent.column < box.column) box.parents.add(parent);
    }
  }
  return columns;
}
