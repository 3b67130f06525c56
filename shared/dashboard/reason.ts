import { taskAddress } from "./address.js";
import { type Content, h } from "./dom.js";
import { moment, shortId } from "./format.js";

const ID_OR_TIME = /([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})|(\d{4}-\d\d-\d\dT[\d:.]+Z)/;

/** Why a task is not running, with a link to each task that it names, and times in the reader's zone. */
export function reasonWithLinks(reason: string): Content {
  // Splitting on two groups gives plain text, an id and a time, in turn.
  return reason.split(ID_OR_TIME).map((part, index) => {
    if (!part || index % 3 === 0) return part;
    return index % 3 === 1 ? h("a", { class: "id", href: taskAddress(part) }, shortId(part)) : moment(part);
  });
}
