// The process that works on a data directory's files. Exiting releases the lock, and removes
// unfinished files.
//
// The server ignores a postmaster.pid whose process belongs to another user, or is its own parent
// or grandparent. The caller may be either, so the lock is held by a process that is neither.
import { becomeOwnerOf, serveParent } from "../core/owner.js";
import { createReserve, reclaimReserve, showReserve } from "./reserve.js";
import type { FileRequest } from "./types.js";

const ACTIONS = { create: createReserve, reclaim: reclaimReserve, status: showReserve };

serveParent<FileRequest>(async (request, caller) => {
  if (request.action !== "status" || process.geteuid?.() === 0) becomeOwnerOf(request.pgdata);
  // Files get exactly the mode that the server would give them.
  process.umask(0o027);
  return ACTIONS[request.action](request, {
    onProgress: caller("onProgress"),
    onWarning: caller("onWarning"),
    onVerbose: caller("onVerbose"),
  });
});
