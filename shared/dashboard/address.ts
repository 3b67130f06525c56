import { isState } from "./states.js";
import type { State } from "./wire.js";

export interface ListFilter {
  state?: State | undefined;
  recordType?: string | undefined;
  search?: string | undefined;
  after?: string | undefined;
}

export interface RunFilter {
  name?: string | undefined;
  state?: State | undefined;
  after?: string | undefined;
}

export const STATE_VIEWS = ["failing", "held", "an hour old", "a day old"] as const;

export interface StateFilter {
  recordType?: string | undefined;
  search?: string | undefined;
  only?: (typeof STATE_VIEWS)[number] | undefined;
}

/** Where the operator is. It lives in the fragment, so a link can be shared and the server needs one route. */
export type Address =
  | { page: "list"; filter: ListFilter }
  | { page: "runs"; filter: RunFilter }
  | { page: "saved states"; filter: StateFilter }
  | { page: "task" | "workflow"; id: string }
  | { page: "enqueue" | "schedules" | "migrations" };

export function queryString(values: Record<string, string | undefined>): string {
  const given = Object.entries(values).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

export const ENQUEUE_ADDRESS = "#/enqueue";
export const SCHEDULES_ADDRESS = "#/schedules";
export const MIGRATIONS_ADDRESS = "#/migrations";
export const runsAddress = (filter: RunFilter = {}) => `#/workflows${queryString({ ...filter })}`;
export const savedStatesAddress = (filter: StateFilter = {}) => `#/states${queryString({ ...filter })}`;
export const listAddress = (filter: ListFilter = {}) => `#/tasks${queryString({ ...filter })}`;
export const taskAddress = (id: string) => `#/tasks/${id}`;
export const workflowAddress = (id: string) => `#/workflows/${id}`;

export function parseAddress(fragment: string): Address {
  if (fragment === ENQUEUE_ADDRESS) return { page: "enqueue" };
  if (fragment === SCHEDULES_ADDRESS) return { page: "schedules" };
  if (fragment === MIGRATIONS_ADDRESS) return { page: "migrations" };
  // The id goes into the path of a request, so it may hold nothing that leads to another route.
  const [, collection, id] = /^#\/(tasks|workflows)\/([\w-]+)$/.exec(fragment) ?? [];
  if (id) return { page: collection === "tasks" ? "task" : "workflow", id };
  const [path = ""] = fragment.split("?");
  const query = Object.fromEntries(new URLSearchParams(fragment.slice(path.length)));
  const { name, recordType, search, after } = query;
  const state = isState(query.state) ? query.state : undefined;
  if (path === runsAddress()) return { page: "runs", filter: { name, state, after } };
  const only = STATE_VIEWS.find((view) => view === query.only);
  if (path === savedStatesAddress()) return { page: "saved states", filter: { recordType, search, only } };
  return { page: "list", filter: { state, recordType, search, after } };
}

/*
 * Where the operator had got to within a screen. It is kept with the entry in the browser's history, so Back and a
 * reload return to it, and a new visit starts afresh.
 */

export const recall = <Place>(name: string): Place | undefined => history.state?.[name];

export const remember = (name: string, place: unknown) => history.replaceState({ ...history.state, [name]: place }, "");
