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

  /**
   * Gives the load with these marks too. They count once that has been saved.
   * @param positions of records that are only held back so far, and may yet be set aside.
   */
  async add(load: Load, marks: readonly number[], setAside: number, positions?: readonly number[]): Promise<Load> {
    let { pieces } = load;
    for (const [index, some] of chunks(marks, MARKS_A_PIECE).entries()) {
      const [key, packed] = [pieceOf(load, pieces++), packMarks(some)];
      if (!(await this.#ledger.add(key, packed))) await this.#ledger.set(key, packed);
      const own = positions?.slice(index * MARKS_A_PIECE, (index + 1) * MARKS_A_PIECE);
      if (own) await this.#ledger.set(positionsOf(key), packMarks(own));
    }
    return { ...load, pieces, records: load.records + marks.length, setAside: load.setAside + setAside };
  }

  /** Gives the load without the records at these positions, which were held back and have now been set aside. */
  async takeBack(load: Load, setAside: ReadonlySet<number>): Promise<Load> {
    let taken = 0;
    for (const key of piecesOf(load)) {
      const found = await this.#ledger.read([key, positionsOf(key)]);
      const [marks = [], positions = []] = [key, positionsOf(key)].map((each) =>
        unpackMarks(String(found.get(each) ?? "")),
      );
      const left = marks.filter((_, index) => !setAside.has(positions[index] as number));
      if (left.length < marks.length) await this.#ledger.set(key, packMarks(left));
      taken += marks.length - left.length;
    }
    return { ...load, records: load.records - taken, setAside: load.setAside + taken };
  }

  async deletePositionsOf(load: Load): Promise<void> {
    for (const key of piecesOf(load)) await this.#ledger.delete(positionsOf(key));
  }

  async deleteMarksOf(load: Load): Promise<void> {
    for (const key of piecesOf(load)) await this.#ledger.delete(key);
  }
}

const positionsOf = (piece: string) => `positions of ${piece}`;
const pieceOf = ({ id }: Load, index: number) => `marks ${id} ${index}`;
const piecesOf = (load: Load) => Array.from({ length: load.pieces }, (_, index) => pieceOf(load, index));
