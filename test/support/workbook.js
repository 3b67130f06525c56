import { strToU8, zipSync } from "fflate";

const MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
const RELATED = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

const escaped = (text) => text.replace(/[&<>"\r]/g, (character) => `&#${character.charCodeAt(0)};`);
const relationships = (pairs) =>
  `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">${pairs
    .map(([kind, target], index) => `<Relationship Id="r${index}" Type="${RELATED}/${kind}" Target="${target}"/>`)
    .join("")}</Relationships>`;

/**
 * The bytes of a small .xlsx file, for tests that need many, or odd ones. A cell is a value, or `{ xml }`.
 * @param sheets the rows of each, by its name.
 * @param parts further files of the archive, or others in the place of its own.
 */
export function workbook(sheets, { parts = {}, level = 1 } = {}) {
  const strings = new Map();
  function cell(value) {
    if (value === null || typeof value === "object") return value?.xml ?? "<c/>";
    if (typeof value !== "string") return `<c${typeof value === "boolean" ? ' t="b"' : ""}><v>${Number(value)}</v></c>`;
    if (!strings.has(value)) strings.set(value, strings.size);
    return `<c t="s"><v>${strings.get(value)}</v></c>`;
  }
  const names = Object.keys(sheets);
  const sheetOf = (rows) =>
    `<worksheet xmlns="${MAIN}"><sheetData>${rows.map((cells) => `<row>${cells.map(cell).join("")}</row>`).join("")}</sheetData></worksheet>`;
  const listed = names.map((name, index) => `<sheet name="${escaped(name)}" sheetId="${index + 1}" r:id="r${index}"/>`);
  const files = {
    "_rels/.rels": relationships([["officeDocument", "xl/workbook.xml"]]),
    "xl/workbook.xml": `<workbook xmlns="${MAIN}" xmlns:r="${RELATED}"><sheets>${listed.join("")}</sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": relationships([
      ...names.map((_, index) => ["worksheet", `sheet${index + 1}.xml`]),
      ["sharedStrings", "/xl/strings.xml"],
    ]),
    ...Object.fromEntries(names.map((name, index) => [`xl/sheet${index + 1}.xml`, sheetOf(sheets[name])])),
    "xl/strings.xml": `<sst xmlns="${MAIN}">${[...strings.keys()].map((text) => `<si><t>${escaped(text)}</t></si>`).join("")}</sst>`,
    ...parts,
  };
  return Buffer.from(
    zipSync(Object.fromEntries(Object.entries(files).map(([path, xml]) => [path, strToU8(xml)])), { level }),
  );
}
