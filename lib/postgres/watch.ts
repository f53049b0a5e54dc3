// Whether a cluster is recovering, and how far replay has got. The sources, best first:
//
//   sql      exact, but only a consistent hot standby answers
//   process  the segment that the startup process is reading, from its title or its open files
//   control  a lower bound from pg_control, which stands still in crash recovery
//
// Never the receive position, which on a lagging standby is far ahead of what replay needs.

import type { Control } from "../core/bindings/cluster.js";
import { laterOf } from "../core/lsn.js";
import { Backoff } from "../core/timing.js";
import { readControl } from "./control.js";
import { type Postmaster, readPostmaster } from "./postmaster.js";
import { parseSegmentName } from "./segment-names.js";
import {
  type Activity,
  findPostmaster,
  isPostmasterOf,
  StartupProcess,
  WalReceiver,
} from "./server-processes.js";
import { type Expected, type ServerSample, Session } from "./session.js";

export type ServerState = "stopped" | "recovering" | "primary";
export type PositionSource = "sql" | "process" | "control";

export interface Observation {
  state: ServerState;
  /** Replay has got at least this far; for a stopped server, it will begin here. */
  position: bigint;
  source: PositionSource;
  timeline: number;
  control: Control;
  /** As postmaster.pid has it: "starting", "ready", "standby" (no connections) or "stopping". */
  postmasterStatus?: string;
  sample?: ServerSample;
  startup?: StartupProcess;
  /** The server reads past the page cache. Undefined if that is not known. */
  directIo?: boolean;
  /** postmaster.pid names this process, which has either died or is hidden from us. */
  unseenPid?: number;
}

export interface Stream {
  /** Whether a WAL receiver is connected and at work. Undefined if that cannot be told. */
  streams?: boolean;
  received?: bigint;
  primary?: ServerSample["primary"];
}

/** What is known about one postmaster, from its start to its end. */
class Run {
  postmaster: Postmaster;
  /** Its process id as we see it, if we ever did. */
  readonly visiblePid: number | undefined;
  startup: StartupProcess | undefined;
  directIo: boolean | undefined;
  position = 0n;
  timeline = 0;
  /** The startup process has shown a segment. During the last checkpoint it shows none. */
  showedSegment = false;
  /** For a hidden server: it has changed a file, or answered, while we watched. */
  showedLife: boolean;
  firstControl: Control;
  // Searching /proc is dear on a host with many processes.
  readonly #startupSearch = new Backoff(20, 5000);
  readonly #receiverSearch = new Backoff(100, 2000);
  #receiver: WalReceiver | undefined;
  readonly #directIoSearch = new Backoff(100, 10_000);

  constructor(pgdata: string, postmaster: Postmaster, control: Control, justStarted: boolean) {
    this.postmaster = postmaster;
    this.visiblePid = findPostmaster(pgdata, postmaster.pid);
    this.firstControl = control;
    this.showedLife = justStarted;
  }

  isAlive(pgdata: string, control: Control): boolean {
    if (this.visiblePid !== undefined) return isPostmasterOf(this.visiblePid, pgdata);
    this.showedLife ||= (["state", "redoLsn", "minRecoveryLsn"] as const).some(
      (field) => control[field] !== this.firstControl[field],
    );
    return this.showedLife;
  }

  /** Looks at the startup process. After a backend's crash there is a new one, further back. */
  activity(control: Control): Activity | undefined {
    if (this.startup) {
      const activity = this.startup.activity();
      if (activity) return activity;
      this.forgetRecovery(control);
    }
    if (this.visiblePid === undefined || !this.#startupSearch.isOver) return undefined;
    this.startup = StartupProcess.find(this.visiblePid);
    if (!this.startup) this.#startupSearch.fail();
    return this.startup?.activity();
  }

  stream(): Stream {
    if (this.visiblePid === undefined) return {};
    const known = this.#receiver?.stream();
    if (known || !this.#receiverSearch.isOver) return known ?? { streams: false };
    this.#receiver = WalReceiver.find(this.visiblePid);
    this.#receiverSearch.fail();
    return this.#receiver?.stream() ?? { streams: false };
  }

  /** After a backend's crash, the files say "in production" until the data directory is synced. */
  isSyncingAfterCrash(control: Control): boolean {
    if (this.showedSegment) return false;
    const activity = this.activity(control);
    return activity !== undefined && activity.segment === undefined && !this.startup?.openSegment();
  }

  lookForDirectIo(): void {
    if (this.directIo !== undefined || !this.startup || !this.#directIoSearch.isOver) return;
    this.directIo = this.startup.usesDirectIo();
    this.#directIoSearch.fail();
  }

  forgetRecovery(control: Control): void {
    this.startup = undefined;
    this.showedSegment = false;
    this.position = 0n;
    this.timeline = 0;
    this.firstControl = control;
    this.#startupSearch.reset();
  }
}

export class ServerWatch {
  readonly session: Session;
  readonly #pgdata: string;
  readonly #assumeVersion: number | undefined;
  #run: Run | undefined;
  #hasLooked = false;
  /** Set while the server would take a connection, and we have a use for one. */
  #connectTo: Expected | undefined;

  constructor(pgdata: string, options: { dsn?: string; assumeVersion?: number }) {
    this.#pgdata = pgdata;
    this.#assumeVersion = options.assumeVersion;
    this.session = new Session(options.dsn);
  }

  /** Reads a few small files, and uses SQL's latest answer. Throws if pg_control is unreadable. */
  observe(): Observation {
    this.#connectTo = undefined;
    const control = readControl(this.#pgdata, this.#assumeVersion);
    const run = this.#currentRun(control);
    const { redoLsn: position, timeline } = control;
    const atRest = { position, source: "control", timeline, control } as const;
    if (!run) return { ...atRest, state: "stopped" };

    const { postmaster, visiblePid } = run;
    run.showedLife ||= this.session.sample !== undefined;
    const isAlive = run.isAlive(this.#pgdata, control);
    // A server that was killed still says "in-production" while it starts again.
    const isPrimary = control.state === "in-production" && postmaster.status !== "starting";
    const mayBeHidden = !isAlive && visiblePid === undefined;
    // Staying connected to a server that is stopping would hold up a smart shutdown.
    const accepts = postmaster.status === "ready" && control.state !== "crash-recovery";
    if (accepts && (mayBeHidden || (isAlive && !isPrimary))) {
      this.#connectTo = { control, postmaster, sharesPids: visiblePid === postmaster.pid };
    } else this.session.reset();

    if (!isAlive) {
      return { ...atRest, state: "stopped", unseenPid: mayBeHidden ? postmaster.pid : undefined };
    }
    const postmasterStatus = postmaster.status;
    if (postmasterStatus === undefined || !isPrimary || run.isSyncingAfterCrash(control)) {
      return { ...this.#locateReplay(run, control), postmasterStatus };
    }
    if (run.position !== 0n) run.forgetRecovery(control);
    return { ...atRest, state: "primary", postmasterStatus };
  }

  /** Renews SQL's answer, if the latest observation found that one can be had. */
  async refresh(): Promise<void> {
    if (this.#connectTo) await this.session.refresh(this.#connectTo);
  }

  /** SQL knows better whether the receiver has connected, and /proc whether it can run. */
  stream(): Stream {
    const { sample } = this.session;
    const seen = this.#run?.stream() ?? {};
    if (!sample) return seen;
    const isStopped = seen.streams === false && seen.received !== undefined;
    return {
      streams: sample.streaming && !isStopped,
      received: sample.receiveLsn,
      primary: sample.primary,
    };
  }

  close(): void {
    this.session.reset();
  }

  #currentRun(control: Control): Run | undefined {
    const now = readPostmaster(this.#pgdata);
    const before = this.#run?.postmaster;
    if (this.#run && now && now.pid === before?.pid && now.startedAt === before.startedAt) {
      this.#run.postmaster = now;
    } else {
      this.session.reset();
      this.#run = now?.pid ? new Run(this.#pgdata, now, control, this.#hasLooked) : undefined;
    }
    this.#hasLooked = true;
    return this.#run;
  }

  #locateReplay(run: Run, control: Control): Observation {
    const { sample } = this.session;
    const activity = run.activity(control);
    const name = activity && (activity.segment ?? run.startup?.openSegment());
    const segment = name ? parseSegmentName(name, control.segmentSize) : undefined;
    // While it waits, the server asks for the segment on one timeline after another.
    const opened = activity?.awaitsSegment ? undefined : segment;
    run.timeline = Math.max(run.timeline, control.timeline, opened?.timeline ?? 0);

    let source: PositionSource = "control";
    if (sample?.replayLsn !== undefined) {
      source = "sql";
      run.position = sample.replayLsn;
    } else if (segment) {
      source = "process";
      run.showedSegment = true;
      // Keep a finer position within the segment. Going back a segment is real: at its start the
      // server reads the checkpoint record, and only then turns to the redo point.
      const offset = run.position - segment.lsn;
      if (offset < 0n || offset >= control.segmentSize) run.position = segment.lsn;
    } else if (activity && run.showedSegment) {
      source = "process";
    } else if (control.state === "archive-recovery") {
      // Until the server is consistent, this is where it must get to, and not where it is.
      const trailsReplay =
        run.postmaster.status === "ready" ||
        (run.firstControl.state === "archive-recovery" &&
          control.minRecoveryLsn !== run.firstControl.minRecoveryLsn);
      if (trailsReplay) run.position = laterOf(run.position, control.minRecoveryLsn);
    }
    run.position = laterOf(run.position, control.redoLsn);

    if (sample) run.directIo = sample.directIo;
    run.lookForDirectIo();
    const { position, timeline, startup, directIo } = run;
    return { state: "recovering", position, source, timeline, control, sample, startup, directIo };
  }
}
