// A drill's archive in a real S3 store on loopback, and the real clients that read it.

import { mkdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { Child, run, waitFor } from "../../test/harness/postgres/index.js";
import { segmentNames } from "../../test/harness/postgres/recording.js";
import { buildOnce } from "../support/workloads.js";
import type { Backup } from "./backups.js";

export type CloudClient = "aws" | "barman-cloud";

const KEY = "walahead-bench";
const stores = new Map<string, { url: string; server: Child }>();

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await new Promise((resolve) => server.once("listening", resolve));
  const { port } = server.address() as { port: number };
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** The bucket `wal` has the plain segments, and `barman` has them with gzip, as Barman lays them out. */
async function fillBuckets(backup: Backup, folder: string): Promise<void> {
  await run("cp", ["--archive", "--link", backup.walDir, join(folder, "wal")]);
  for (const name of segmentNames(backup.walDir)) {
    const wals = join(folder, "barman/main/wals", name.slice(0, 16));
    mkdirSync(wals, { recursive: true });
    await run("cp", ["--link", join(backup.gzipDir, `${name}.gz`), wals]);
  }
}

/** The URL of a store that lasts until `closeStores`. */
export async function storeOf(backup: Backup): Promise<string> {
  const folder = join(backup.folder, "s3");
  const known = stores.get(folder);
  if (known) return known.url;
  await buildOnce(folder, "the buckets", (into) => fillBuckets(backup, into));
  const address = `127.0.0.1:${await freePort()}`;
  const flags = ["--addr", address, "--auth-key", `${KEY},${KEY}`, "--config", "/dev/null"];
  // It would otherwise read each file once more for its ETag, which a real store has at hand.
  const server = new Child("rclone", ["serve", "s3", ...flags, "--etag-hash", "", folder]);
  const url = `http://${address}`;
  stores.set(folder, { url, server });
  await waitFor("the store", () => fetch(url).then(Boolean, () => false));
  return url;
}

export function closeStores(): void {
  for (const { server } of stores.values()) server.stopSync();
  stores.clear();
}

/** With dummy keys and no metadata look-up, it contacts nothing but `url`. */
export function cloudCommand(url: string, client: CloudClient): string {
  const variables = [
    `AWS_ACCESS_KEY_ID=${KEY} AWS_SECRET_ACCESS_KEY=${KEY} AWS_DEFAULT_REGION=us-east-1`,
    `AWS_ENDPOINT_URL=${url} AWS_EC2_METADATA_DISABLED=true`,
    "AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null",
  ].join(" ");
  return client === "aws"
    ? `${variables} aws --endpoint-url ${url} s3 cp --only-show-errors s3://wal/%f %p`
    : `${variables} barman-cloud-wal-restore --endpoint-url ${url} s3://barman main %f %p`;
}
