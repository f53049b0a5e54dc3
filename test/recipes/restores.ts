// What the restore recipes share: transactions to lose, and the check that none was.

import { expect } from "vitest";
import { waitUntilOpen } from "../harness/postgres/archives.js";
import type { Cluster } from "../harness/postgres/index.js";
import { contentsOf, touchEveryPage } from "../support/following.js";
import type { Host } from "./host.js";

/** Commits about 15 segments of 1 MB, and returns what the cluster then holds. */
export async function work(primary: Cluster): Promise<string> {
  for (let round = 0; round < 7; round++) await touchEveryPage(primary);
  return contentsOf(primary);
}

/** Starts a restored cluster with the host's tools, and returns what it holds once it has opened. */
export async function recover(host: Host, restored: Cluster): Promise<string> {
  // So that its new timeline does not get into the archive that later tests restore from.
  await restored.start({ wait: false, env: host.env, args: ["-c", "archive_mode=off"] });
  await waitUntilOpen(restored, { timeoutMs: 600_000 });
  return contentsOf(restored);
}

export async function expectFetchedAhead(restored: Cluster): Promise<void> {
  await expect.poll(() => restored.log(), { timeout: 30_000 }).toMatch(/supplied \d+ segments/);
}
