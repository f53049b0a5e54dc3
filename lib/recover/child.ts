// The process in which the library recovers another user's cluster.
import { serveParent } from "../core/owner.js";
import { actAsOwner, runRecovery } from "./run.js";
import type { Request } from "./types.js";

serveParent<Request>(async (request, caller) => {
  await actAsOwner(request);
  return runRecovery(request, {
    onStep: caller("onStep"),
    onStatus: caller("onStatus"),
    onWarning: caller("onWarning"),
    onVerbose: caller("onVerbose"),
  });
});
