import type { Box } from "./stages.js";

export const BOX = { width: 184, height: 56 };
const GAP = { across: 52, down: 14 };

/** A box, or the room for a line that passes through a column, so that it never runs behind a box. */
interface Slot {
  box?: Box;
  from: Slot[];
  x: number;
  /** Of its middle. */
  y: number;
}

export interface Layout {
  width: number;
  height: number;
  boxes: { box: Box; left: number; top: number }[];
  /** SVG paths. */
  lines: string[];
}

const heightOf = (slot: Slot) => (slot.box ? BOX.height : 0) + GAP.down;
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

function slotsOf(columns: Box[][]): Slot[][] {
  const lastNeeded = new Map(
    columns.flat().flatMap((box) => [...box.parents].map((parent) => [parent, box.column] as const)),
  );
  /** Where the line from each box has got to. */
  const heads = new Map<Box, Slot>();
  return columns.map((boxes, column) => {
    const x = column * (BOX.width + GAP.across);
    const slots = new Map<Box, Slot>();
    for (const box of boxes) {
      slots.set(box, { box, from: [...box.parents].flatMap((parent) => heads.get(parent) ?? []), x, y: 0 });
    }
    for (const [box, head] of heads) if ((lastNeeded.get(box) ?? 0) > column) slots.set(box, { from: [head], x, y: 0 });
    for (const [box, slot] of slots) heads.set(box, slot);
    return [...slots.values()];
  });
}

function line(from: Slot, to: Slot): string {
  const start = from.x + BOX.width;
  const bend = start + GAP.across / 2;
  const curve = `M${start} ${from.y}C${bend} ${from.y} ${bend} ${to.y} ${to.x} ${to.y}`;
  return to.box ? `${curve}m-5 -4l5 4l-5 4` : `${curve}h${BOX.width}`;
}

/** Left to right, each column centred, and each slot as near to what it follows as the order allows. */
export function layOut(columns: Box[][]): Layout {
  const slotColumns = slotsOf(columns);
  const height = Math.max(...slotColumns.map((slots) => sum(slots.map(heightOf))));
  const pull = ({ from }: Slot) => sum(from.map(({ y }) => y)) / (from.length || 1);
  for (const slots of slotColumns) {
    let top = (height - sum(slots.map(heightOf))) / 2;
    for (const slot of slots.sort((a, b) => pull(a) - pull(b))) {
      slot.y = top + heightOf(slot) / 2;
      top += heightOf(slot);
    }
  }
  const slots = slotColumns.flat();
  return {
    width: columns.length * (BOX.width + GAP.across) - GAP.across,
    height,
    boxes: slots.flatMap(({ box, x, y }) => (box ? [{ box, left: x, top: y - BOX.height / 2 }] : [])),
    lines: slots.flatMap((slot) => slot.from.map((from) => line(from, slot))),
  };
}
