import { addon } from "../core/addon.js";
import type { ReadAheadRequest, ReadAheadStatus, Step } from "../core/bindings/planner.js";
import { NativeObject } from "../core/handle.js";
import { type JobOptions, runJob } from "../core/job.js";

/**
 * The read planner over a real cluster's page cache; `warm` and `follow` drive it. WAL that is
 * missing or invalid is "not yet". When the position goes back, as after a restart, make a new one.
 */
export class ReadAhead extends NativeObject {
  constructor(request: ReadAheadRequest) {
    super(addon().openReadAhead(request));
  }

  /** One at a time. After an abort, the object can only be closed. */
  step(step: Step, job: JobOptions): Promise<ReadAheadStatus> {
    return runJob(() => addon().stepReadAhead(this.handle, step), job);
  }
}
