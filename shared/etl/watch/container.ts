import { type BlobReader, blobFile } from "../files/file.js";
import { type Inbox, NAMES_IN_A_PAGE, type Sighting, type Unusable } from "./inbox.js";

interface ListedBlob {
  name: string;
  properties: { etag: string; lastModified: Date; contentLength?: number };
}

/** The part of `ContainerClient`, from `@azure/storage-blob`, that is used. */
export interface BlobContainer {
  getBlobClient(name: string): BlobReader;
  listBlobsFlat(options: { prefix?: string; abortSignal: AbortSignal }): {
    byPage(settings: {
      continuationToken?: string;
      maxPageSize: number;
    }): AsyncIterable<{ continuationToken?: string; segment: { blobItems: ListedBlob[] } }>;
  };
}

const NOT_FOUND = 404;

/** An ETag comes in quotes in a header, and may come without them in a listing. */
const quoted = (etag: string) => `"${etag.replaceAll('"', "")}"`;

export function containerInbox(container: BlobContainer): Inbox {
  return {
    lister:
      ({ prefix, matches }) =>
      async (from, abortSignal) => {
        const pages = container
          .listBlobsFlat({ ...(prefix && { prefix }), abortSignal })
          .byPage({ ...(from && { continuationToken: from }), maxPageSize: NAMES_IN_A_PAGE });
        for await (const { segment, continuationToken } of pages) {
          const files = segment.blobItems.filter(({ name }) => matches(name)).map(sight);
          return { files, next: continuationToken || null };
        }
        return { files: [], next: null };
      },
    addressOf: (name) => name,
    versionAt: (stamp) => stamp,
    sight: (name, signal) =>
      blobFile(container.getBlobClient(name))
        .state(signal)
        .then(
          ({ size, version, changedAt = 0 }) => ({ name, size, stamp: quoted(version), changedAt }),
          (error) => (error?.cause?.statusCode === NOT_FOUND ? undefined : Promise.reject(error)),
        ),
    read: ({ name, stamp }, offset, length, signal) =>
      blobFile(container.getBlobClient(name)).read(offset, length, stamp, signal),
  };
}

function sight({ name, properties: { etag, lastModified, contentLength = 0 } }: ListedBlob): Sighting | Unusable {
  // The name becomes part of a URL, where these would lead to another blob, or out of the container.
  if (name.split(/[/\\]/).some((part) => part === "." || part === ".."))
    return { name, fault: "Its name has . or .. as a folder. Rename it." };
  return { name, size: contentLength, stamp: quoted(etag), changedAt: +lastModified };
}
