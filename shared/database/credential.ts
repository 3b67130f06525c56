import { getOrAdd } from "../basics/collections.js";

/** The shape of every credential in `@azure/identity`. */
export interface TokenCredential {
  getToken(scopes: string | string[], options?: object): Promise<{ token: string; expiresOnTimestamp: number } | null>;
}

export type Identity =
  | { kind: "default" | "managed-identity" | "workload-identity"; clientId?: string | undefined }
  | { kind: "service-principal"; tenantId: string; clientId: string; secret: string };

const shared = new Map<string, TokenCredential>();

/** One credential for each identity, so that every connection and client shares its token cache. */
export function credentialFor(identity: Identity): TokenCredential {
  return getOrAdd(shared, JSON.stringify(identity), () => {
    let credential: Promise<TokenCredential> | undefined;
    return {
      async getToken(scopes, options) {
        credential ??= create(identity);
        return (await credential).getToken(scopes, options);
      },
    };
  });
}

async function create(identity: Identity): Promise<TokenCredential> {
  const azure = await import("@azure/identity");
  const clientId = identity.clientId ?? process.env.AZURE_CLIENT_ID;
  switch (identity.kind) {
    case "default":
      return new azure.DefaultAzureCredential({ managedIdentityClientId: clientId });
    case "managed-identity":
      return new azure.ManagedIdentityCredential({ clientId });
    case "workload-identity":
      return new azure.WorkloadIdentityCredential({ clientId });
    case "service-principal":
      return new azure.ClientSecretCredential(identity.tenantId, identity.clientId, identity.secret);
  }
}
