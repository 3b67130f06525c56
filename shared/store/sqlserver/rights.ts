import { z } from "zod";
import { parseRequest } from "../../basics/errors.js";
import { quoteName } from "../../database/identifiers.js";

const name = z.string().regex(/^\P{Cc}{1,128}$/u, "Expected a name of up to 128 characters, on one line");
const grant = z.object({
  user: name,
  clientId: z.guid().optional(),
  schemas: z.array(name),
  viewLoad: z.boolean().optional(),
});

const quote = (text: string) => quoteName("sqlserver", text);
const literal = (text: string) => `N'${text.replaceAll("'", "''")}'`;

/** A user's SID is its client id in the byte order of a `uniqueidentifier`, whose first three groups are reversed. */
function sidOf(clientId: string): string {
  const groups = clientId
    .split("-")
    .map((group, index) => (index < 3 ? Buffer.from(group, "hex").reverse().toString("hex") : group));
  return `0x${groups.join("").toUpperCase()}`;
}

/** An identity that is deleted and made again keeps its name, and cannot sign in as the user that it left behind. */
function requireSameIdentity(user: string, clientId: string): string {
  const same = `name = ${literal(user)} AND CAST(sid AS binary(16)) = ${sidOf(clientId)}`;
  const message = "A database user of this name belongs to another identity. Drop that user, and grant again.";
  return `IF NOT EXISTS (SELECT 1 FROM sys.database_principals WHERE ${same}) THROW 50000, ${literal(message)}, 1;`;
}

/** Creates the Entra user if it is missing, and lets it read and write rows, and see the schema. It can run twice. */
export function grantScript(request: z.input<typeof grant>): string {
  const { user, clientId, schemas, viewLoad } = parseRequest(grant, request);
  const create = `CREATE USER ${quote(user)} ${clientId ? `WITH SID = ${sidOf(clientId)}, TYPE = E` : "FROM EXTERNAL PROVIDER"}`;
  return [
    // In EXEC, because a server without Entra cannot even parse it.
    `IF DATABASE_PRINCIPAL_ID(${literal(user)}) IS NULL EXEC (${literal(create)});`,
    ...(clientId ? [requireSameIdentity(user, clientId)] : []),
    ...schemas.map((schema) => `GRANT SELECT, INSERT, UPDATE, DELETE ON SCHEMA::${quote(schema)} TO ${quote(user)};`),
    // Without it, the catalogue hides a foreign key from a table in any other schema, and its cascade.
    `GRANT VIEW DEFINITION TO ${quote(user)};`,
    ...(viewLoad ? [`GRANT VIEW DATABASE STATE TO ${quote(user)};`] : []),
    "",
  ].join("\n");
}
