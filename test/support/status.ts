// Ways to hold a server in one state, and to ask `status` about it.

import { onTestFinished } from "vitest";
import { type RecoveryStatus, type StatusOptions, status } from "../../lib/index.js";
import { Child, type Cluster, waitFor } from "../harness/postgres/index.js";
import { childrenOf, titleOf } from "../harness/proc.js";
import { commitSomething } from "./following.js";
import { disposeAfterTest } from "./servers.js";

/** A running standby that has received all of its primary's WAL. */
export async function startStandby(primary: Cluster, settings = {}): Promise<Cluster> {
  const standby = await disposeAfterTest(await primary.standby({ settings })).start();
  await commitSomething(primary);
  await standby.waitForReceipt(await primary.currentLsn());
  return standby;
}

export const statusOf = (cluster: Cluster, options: Partial<StatusOptions> = {}) =>
  status({ pgdata: cluster.dataDir, ...options });

/** Asks again until the answer is as wanted, since a server takes a moment to get into a state. */
export async function statusWhen(
  cluster: Cluster,
  wanted: (status: RecoveryStatus) => boolean,
  options: Partial<StatusOptions> = {},
): Promise<RecoveryStatus> {
  let latest: RecoveryStatus | undefined;
  const ask = async () => {
    latest = await statusOf(cluster, options);
    return wanted(latest) && latest;
  };
  return waitFor(String(wanted), ask, { timeoutMs: 20_000 }).catch((cause) => {
    const said = JSON.stringify(latest, (_, each) => (typeof each === "bigint" ? `${each}` : each));
    throw new Error(`${cause.message}\n${said}\n${cluster.log().slice(-600)}`, { cause });
  });
}

/** The server's process whose title has this in it. */
export const processOf = (cluster: Cluster, title: string): Promise<number> =>
  waitFor(`the ${title} process`, () =>
    childrenOf(cluster.pid).find((pid) => titleOf(pid)?.includes(title)),
  );

/** Stops a process until the function that is returned is called, or the test ends. */
export function freeze(pid: number): () => void {
  process.kill(pid, "SIGSTOP");
  let isFrozen = true;
  const thaw = () => {
    if (isFrozen) process.kill(pid, "SIGCONT");
    isFrozen = false;
  };
  onTestFinished(thaw);
  return thaw;
}

const LEASE = `
import fcntl, signal, sys
signal.signal(signal.SIGIO, lambda *_: print("wanted", flush=True))
file = open(sys.argv[1])
fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
print("held", flush=True)
while True: signal.pause()
`;

/** Makes whoever opens the file for writing wait, for up to the kernel's 45 s. */
export async function holdFile(path: string) {
  const holder = new Child("python3", ["-c", LEASE, path]);
  onTestFinished(holder.stopSync);
  await waitFor("the lease", () => holder.stdout.includes("held"));
  return {
    wanted: () => waitFor(`${path} to be opened`, () => holder.stdout.includes("wanted")),
    release: () => holder.stop(),
  };
}
