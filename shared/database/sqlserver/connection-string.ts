import { parse } from "@tediousjs/connection-string";
import type { ConnectionConfiguration } from "tedious";
import { SpillwayError } from "../../basics/errors.js";
import { credentialFor, type Identity, type TokenCredential } from "../credential.js";

export interface SqlServerTarget extends Required<ConnectionConfiguration> {
  poolSize: number;
  /** Removed from any message that quotes the driver. */
  secret: string | undefined;
}

/** Each keyword with its synonyms, in lower case and without spaces. */
const KEYWORDS = {
  server: ["server", "datasource", "address", "addr", "networkaddress"],
  database: ["database", "initialcatalog"],
  user: ["userid", "uid", "user"],
  password: ["password", "pwd"],
  authentication: ["authentication"],
  tenant: ["tenantid"],
  integrated: ["integratedsecurity", "trusted_connection"],
  encrypt: ["encrypt"],
  trust: ["trustservercertificate"],
  certificateHost: ["hostnameincertificate"],
  connectTimeout: ["connecttimeout", "connectiontimeout", "timeout", "logintimeout"],
  application: ["applicationname", "app"],
  intent: ["applicationintent"],
  multiSubnet: ["multisubnetfailover"],
  poolSize: ["maxpoolsize"],
  packetSize: ["packetsize"],
  language: ["currentlanguage", "language"],
  workstation: ["workstationid", "wsid"],
  alwaysEncrypted: ["columnencryptionsetting"],
};
type Keyword = keyof typeof KEYWORDS;

/** These tune ADO.NET or ODBC itself, and change nothing about where or how safely we connect. */
const HARMLESS = new Set(
  `persistsecurityinfo multipleactiveresultsets mars_connection pooling minpoolsize connectretrycount
   connectretryinterval connectionlifetime loadbalancetimeout poolblockingperiod enlist commandtimeout
   asynchronousprocessing typesystemversion transparentnetworkipresolution ipaddresspreference driver`.split(/\s+/),
);

/** Real keywords that we cannot honour. Any other name is not echoed: it may be the tail of a password. */
const UNSUPPORTED = new Set(
  `attachdbfilename extendedproperties initialfilename userinstance failoverpartner failoverpartnerspn serverspn
   servercertificate contextconnection networklibrary network net replication transactionbinding provider metadata
   attestationprotocol enclaveattestationurl`.split(/\s+/),
);

function refuse(reason: string): never {
  throw new SpillwayError("invalid-settings", `The connection string cannot be used. ${reason}`);
}

const squeeze = (text: string) => text.replace(/\s+/g, "").toLowerCase();

class Entries {
  readonly #values = new Map<Keyword, { name: string; value: string }>();

  constructor(connectionString: string) {
    let afterPassword = false;
    for (const [name, value] of split(connectionString)) {
      const squeezed = squeeze(name);
      const keyword = (Object.keys(KEYWORDS) as Keyword[]).find((key) => KEYWORDS[key].includes(squeezed));
      // Messages quote the other values, such as the database's name.
      if (keyword !== "password" && keyword !== "authentication" && /(password|pwd)\s*=/i.test(value))
        refuse("A semicolon is missing before Password.");
      if (keyword) this.#values.set(keyword, { name, value });
      else if (!HARMLESS.has(squeezed)) {
        if (UNSUPPORTED.has(squeezed) || (!afterPassword && /^[a-z _]+$/.test(name))) {
          refuse(`The keyword '${name}' is not supported.`);
        }
        refuse(
          afterPassword
            ? "A keyword after Password is not known. Put a password that holds a semicolon in quotes."
            : "Expected Keyword=value pairs that start with Server=, or sqlite:path/to/file.db.",
        );
      }
      afterPassword ||= keyword === "password";
    }
  }

  text(keyword: Keyword): string | undefined {
    return this.#values.get(keyword)?.value || undefined;
  }

  choice<Value>(keyword: Keyword, choices: Record<string, Value>): Value | undefined {
    const entry = this.#values.get(keyword);
    if (!entry?.value) return undefined;
    const value = squeeze(entry.value);
    if (Object.hasOwn(choices, value)) return choices[value];
    return refuse(`'${entry.name}' must be one of: ${Object.keys(choices).join(", ")}.`);
  }

  number(keyword: Keyword): number | undefined {
    const entry = this.#values.get(keyword);
    if (!entry?.value) return undefined;
    return /^\d{1,6}$/.test(entry.value) ? Number(entry.value) : refuse(`'${entry.name}' must be a whole number.`);
  }
}

function split(connectionString: string): [string, string][] {
  const text = connectionString.trim().replace(/^(["'])(.*)\1$/s, "$2");
  const scheme = /^(jdbc|[a-z]+(?=:\/\/))/i.exec(text)?.[0];
  if (scheme) refuse(`It is in ${scheme} form. Use the ADO.NET form: Server=...;Database=...`);
  if (text.startsWith("@Microsoft.KeyVault")) refuse("It is a Key Vault reference that Azure could not resolve.");
  const placeholder = /[{<]your[_ ]\w+[}>]/i.exec(text)?.[0];
  if (placeholder) refuse(`It still holds the portal's placeholder ${placeholder}.`);
  try {
    // The parser drops a last part that has no value, such as the tail of a password. This pair makes it a bad keyword.
    return [...parse(`${text};Pooling=true`)];
  } catch {
    return refuse("A quote or brace is not closed, or a keyword is missing.");
  }
}

function addressOf(server: string | undefined) {
  if (!server) refuse("It names no Server. For a SQLite file, write sqlite:path/to/file.db.");
  if (/^\(localdb\)/i.test(server)) refuse("LocalDB listens on named pipes only. Use a server with TCP.");
  if (/^(np|lpc|admin):/i.test(server)) refuse("Server must use TCP, not named pipes or shared memory.");
  const [, host, instanceName, port] =
    /^(?:tcp:)?\s*([^\\,\s]+)(?:\\([^,\s]+))?(?:\s*,\s*(\d+))?$/i.exec(server.trim()) ?? [];
  if (!host || /^[^:]+:\d+$/.test(host) || Number(port) > 65_535 || Number(port) === 0) {
    refuse("Server must be host, host,port or host\\instance. A port follows a comma.");
  }
  return {
    host: /^(\.|\(local\))$/i.test(host) ? "localhost" : host.replace(/^\[(.*)\]$/, "$1"),
    endpoint: instanceName && !port ? { instanceName } : { port: Number(port ?? 1433) },
  };
}

function identityOf(method: string, entries: Entries): Identity {
  // Without its semicolon, the value runs on into the next pair, which may be the password.
  if (!/^[a-z\s]+$/i.test(method)) refuse("Authentication must be a method's name, followed by a semicolon.");
  const clientId = entries.text("user");
  switch (squeeze(method)) {
    case "activedirectorydefault":
      return { kind: "default", clientId };
    case "activedirectorymanagedidentity":
    case "activedirectorymsi":
      return { kind: "managed-identity", clientId };
    case "activedirectoryworkloadidentity":
      return { kind: "workload-identity", clientId };
    case "activedirectoryserviceprincipal": {
      const tenantId = entries.text("tenant") ?? process.env.AZURE_TENANT_ID;
      const secret = entries.text("password");
      if (tenantId && clientId && secret) return { kind: "service-principal", tenantId, clientId, secret };
      return refuse(`Authentication=${method} needs User ID, Password, and Tenant ID or AZURE_TENANT_ID.`);
    }
    default:
      return refuse(
        `Authentication=${method} is not supported. Use Active Directory Default (which also covers az login), ` +
          "Active Directory Managed Identity, Workload Identity or Service Principal.",
      );
  }
}

const BOOLEANS = { true: true, yes: true, false: false, no: false };

function authenticationOf(entries: Entries, given: TokenCredential | undefined): SqlServerTarget["authentication"] {
  if (entries.choice("integrated", { ...BOOLEANS, sspi: true })) {
    refuse("Integrated Security (Trusted_Connection) is not supported. Use a SQL login or Authentication=.");
  }
  const method = entries.text("authentication");
  const identity = method && squeeze(method) !== "sqlpassword" ? identityOf(method, entries) : undefined;
  const credential = given ?? (identity && credentialFor(identity));
  if (credential) return { type: "token-credential", options: { credential } };
  const userName = entries.text("user");
  if (!userName) refuse("It has no User ID and no Authentication.");
  return { type: "default", options: { userName, password: entries.text("password") ?? "" } };
}

/** Reads an ADO.NET connection string. Nothing in it is silently misread, and no message quotes its secret. */
export function parseConnectionString(connectionString: string, credential?: TokenCredential): SqlServerTarget {
  const entries = new Entries(connectionString);
  const { host, endpoint } = addressOf(entries.text("server"));
  if (entries.choice("alwaysEncrypted", { enabled: true, disabled: false })) {
    refuse("Column Encryption Setting=Enabled is not supported.");
  }
  const encryption = { ...BOOLEANS, mandatory: true, optional: false, strict: "strict" };
  return {
    server: host,
    authentication: authenticationOf(entries, credential),
    poolSize: entries.number("poolSize") || 10,
    secret: entries.text("password"),
    options: {
      ...endpoint,
      database: entries.text("database"),
      encrypt: entries.choice<boolean | string>("encrypt", encryption) ?? true,
      trustServerCertificate: entries.choice("trust", BOOLEANS) ?? false,
      serverName: entries.text("certificateHost"),
      connectTimeout: (entries.number("connectTimeout") || 30) * 1000,
      appName: entries.text("application") ?? "Spillway",
      readOnlyIntent: entries.choice("intent", { readonly: true, readwrite: false }) ?? false,
      multiSubnetFailover: entries.choice("multiSubnet", BOOLEANS) ?? false,
      packetSize: entries.number("packetSize") ?? 8000,
      language: entries.text("language") ?? "us_english",
      workstationId: entries.text("workstation"),
    },
  };
}
