// The process that works on a data directory's files; run-child.ts starts it.
//
// The server ignores a postmaster.pid whose process belongs to another user, or is its own parent
// or grandparent. The caller may be either, so the lock is held by a process that is neither.
import { statSync } from "node:fs";
import { addon } from "../core/addon.js";
import { messageOf, WalaheadError } from "../core/errors.js";
import { asSystemError } from "../core/system-error.js";
import { createReserve, reclaimReserve, showReserve } from "./reserve.js";
import type { ChildMessage } from "./run-child.js";
import { refusal } from "./sizing.js";
import type { FileRequest, Listener, Outcome } from "./types.js";

const ACTIONS = { create: createReserve, reclaim: reclaimReserve, status: showReserve };

/** Node has this on Linux, though its types do not say so. */
interface WithInitgroups {
  initgroups(user: number, group: number): void;
}

function becomeOwner({ pgdata, action }: FileRequest): void {
  const { uid, gid } = statSync(pgdata);
  if (process.geteuid?.() === uid) return;
  if (process.geteuid?.() !== 0) {
    if (action === "status") return;
    throw refusal(
      `${pgdata} belongs to user ${uid}, whose server could not write to files of yours. ` +
        "Run this as that user, or as root.",
    );
  }
  // The owner may be unable to read this package.
  addon();
  try {
    (process as unknown as WithInitgroups).initgroups(uid, gid);
  } catch {
    // The owner has no account here, as with a container's volume.
    process.setgroups?.([]);
  }
  process.setgid?.(gid);
  process.setuid?.(uid);
}

function send(message: ChildMessage, then?: () => void): void {
  process.send?.(message, () => then?.());
}

async function work(request: FileRequest): Promise<Outcome> {
  const listener: Listener = {
    onProgress: (progress) => send({ progress }),
    onWarning: (warning) => send({ warning }),
    onVerbose: (note) => send({ note }),
  };
  becomeOwner(request);
  // Files get exactly the mode that the server would give them.
  process.umask(0o027);
  return ACTIONS[request.action](request, listener);
}

// Exiting releases the lock and removes unfinished files. It does so too if the caller is killed.
for (const event of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "disconnect"]) {
  process.on(event, () => process.exit(1));
}

process.once("message", async (request: FileRequest) => {
  const message = await work(request).then(
    (outcome): ChildMessage => ({ outcome }),
    (thrown): ChildMessage => {
      const error = asSystemError(thrown, request.pgdata);
      const code = error instanceof WalaheadError ? error.code : "IO";
      return { failure: { code, message: messageOf(error) } };
    },
  );
  send(message, () => process.exit(0));
});
send({ ready: true });
