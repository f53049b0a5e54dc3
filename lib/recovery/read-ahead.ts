import { addon } from "../core/addon.js";
import type { Course, ReadAheadRequest, ReadAheadStatus } from "../core/bindings/planner.js";
import { NativeObject } from "../core/handle.js";
import { type JobOptions, runJob } from "../core/job.js";

/**
 * The read planner over a real cluster's page cache, on a thread of its own. WAL that is missing
 * or invalid is "not yet". When the position goes back, as after a restart, make a new one.
 */
export class ReadAhead extends NativeObject {
  constructor(course: Course) {
    super(addon().openReadAhead(course));
  }

  /** Once only. Settles when the thread has ended: after `stop`, an abort or a failure. */
  run(request: ReadAheadRequest, job: JobOptions, onPoll?: () => void): Promise<void> {
    return runJob(() => addon().runReadAhead(this.handle, request), job, onPoll);
  }

  /** Also makes it look for more WAL. */
  steer(course: Course): void {
    addon().steerReadAhead(this.handle, course);
  }

  stop(): void {
    addon().stopReadAhead(this.handle);
  }

  /** Undefined until it has worked for a moment. */
  status(): ReadAheadStatus | undefined {
    return addon().readAheadStatus(this.handle);
  }
}
