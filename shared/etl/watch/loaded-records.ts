import { chunks } from "../../basics/collections.js";
import type { Context, Ledger } from "../../processor/context.js";
import { ledgerOf } from "./history.js";
import { packMarks, unpackMarks } from "./record-marks.js";

/** The records that were inserted from one content of a name, and from those that went on after it. */
export type Load = {
  id: string;
  /** The content that added to it last. */
  version: string;
  /** The ledger's entries that have its marks. */
  pieces: number;
  records: number;
  setAside: number;
  /** Its task had a checkpoint before any record was noted. */
  isPartial?: boolean | undefined;
};

/** What the name's latest task does about the loads before it. */
export type Plan = {
  taskId: string;
  /** The positions, from first to last, of the records that are loaded already. */
  skipped: [first: number, last: number][];
  /** The load that it adds to: as it found that, and as it has left it so far. */
  before: Load | null;
  load: Load;
};

/** The oldest load comes first. */
export type Notes = { loads: Load[]; plan?: Plan | undefined };

const MARKS_A_PIECE = 5000;
const PIECES_A_READ = 100;

/** What a watcher's ledger has about the records that were inserted from one name. Only the task with its turn writes it. */
export class LoadedRecords {
  readonly #ledger: Ledger;

  constructor(
    context: Context,
    watcher: string,
    private readonly name: string,
  ) {
    this.#ledger = ledgerOf(context, watcher);
  }

  async read(): Promise<Notes> {
    const key = `loads ${this.name}`;
    return ((await this.#ledger.read([key])).get(key) as Notes | undefined) ?? { loads: [] };
  }

  save(notes: Notes): Promise<void> {
    return this.#ledger.set(`loads ${this.name}`, notes);
  }

  async *marksOf(load: Load): AsyncGenerator<number[]> {
    for (const keys of chunks(piecesOf(load), PIECES_A_READ))
      for (const packed of (await this.#ledger.read(keys)).values()) yield unpackMarks(String(packed));
  }

  /** Gives the load with these marks too. They count once that has been saved. */
  async add(load: Load, marks: readonly number[], setAside: number): Promise<Load> {
    let { pieces } = load;
    for (const some of chunks(marks, MARKS_A_PIECE)) {
      const [key, packed] = [pieceOf(load, pieces++), packMarks(some)];
      if (!(await this.#ledger.add(key, packed))) await this.#ledger.set(key, packed);
    }
    return { ...load, pieces, records: load.records + marks.length, setAside: load.setAside + setAside };
  }

  async deleteMarksOf(load: Load): Promise<void> {
    for (const key of piecesOf(load)) await this.#ledger.delete(key);
  }
}

const pieceOf = ({ id }: Load, index: number) => `marks ${id} ${index}`;
const piecesOf = (load: Load) => Array.from({ length: load.pieces }, (_, index) => pieceOf(load, index));
