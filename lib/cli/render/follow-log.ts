// What `follow` prints: lines of text or JSON, and on a terminal a status line that is redrawn.

import { formatBytes, formatSeconds, plural } from "../../core/format.js";
import { formatLsn } from "../../core/lsn.js";
import type { FollowEvent, FollowStatus } from "../../follow/follow-status.js";
import { toJson } from "../terminal.js";
import { drawLiveLine, eraseLiveLine } from "./live-line.js";
import { progressText } from "./status.js";

const REDRAW_MS = 250;

function describeWork({ blocks, reads, readBytes, evictedBlocks }: FollowStatus): string {
  const evicted =
    evictedBlocks > 0 ? `, ${plural(evictedBlocks, "block")} lost from the cache before use` : "";
  return `${plural(blocks, "block")} in ${plural(reads, "read")} (${formatBytes(readBytes)})${evicted}`;
}

function describeFetching({ restore, fetches, failedFetches }: FollowStatus): string {
  if (!restore) {
    return fetches + failedFetches === 0
      ? ""
      : `; fetched ${plural(fetches, "segment")}, failed ${plural(failedFetches, "time")}`;
  }
  const { ready, window, fetchSeconds, waitSeconds } = restore;
  const time = fetchSeconds === null ? "" : `, a fetch takes ${formatSeconds(fetchSeconds)}`;
  return `; walahead-restore has ${ready} of ${plural(window, "segment")} ready${time}, the server waited ${formatSeconds(waitSeconds)}`;
}

function describe(status: FollowStatus): string {
  const { state, replayLsn, lagBytes, aheadBytes } = status;
  const noLag = status.streaming === false ? ", not streaming" : "";
  const lag = lagBytes === null ? noLag : `, lag ${formatBytes(lagBytes)}`;
  const progress = status.etaSeconds ? ` (${progressText(status)})` : "";
  const server = {
    stopped: status.timeline === 0 ? "no data directory" : "no server",
    primary: "not in recovery",
    recovering: `replay at ${formatLsn(replayLsn)}${progress}${lag}, ${formatBytes(aheadBytes)} of WAL prepared`,
  };
  return `${server[state]}; warmed ${describeWork(status)}${describeFetching(status)}`;
}

export class FollowLog {
  readonly #json: boolean;
  readonly #redraws: boolean;
  readonly #intervalMs: number;
  #shown = "";
  #nextStatusAt = 0;

  constructor(json: boolean, statusIntervalMs: number) {
    this.#json = json;
    this.#redraws = !json && process.stdout.isTTY === true;
    this.#intervalMs = this.#redraws ? REDRAW_MS : statusIntervalMs;
  }

  /** A status that says nothing new is left out, so an idle server fills no log. */
  status(status: FollowStatus): void {
    if (performance.now() < this.#nextStatusAt) return;
    const message = describe(status);
    const { source, idle, warnings, phase, cause, cachedBlocks } = status;
    const shown = [message, source, idle, warnings, phase, cause, cachedBlocks].join();
    if (shown === this.#shown) return;
    this.#shown = shown;
    this.#nextStatusAt = performance.now() + this.#intervalMs;
    if (!this.#redraws) this.#line("info", "status", message, status);
    else drawLiveLine(message);
  }

  event({ kind, message }: FollowEvent): void {
    this.#line("info", kind, message);
  }

  warning(message: string, kind?: string): void {
    this.#line("warning", "warning", message, { kind });
  }

  verbose(message: string): void {
    this.#line("verbose", "verbose", message);
  }

  end(status: FollowStatus): void {
    this.#line("info", "exit", `stopped, having warmed ${describeWork(status)}`, status);
  }

  #line(
    level: "info" | "warning" | "verbose",
    event: string,
    message: string,
    fields: object = {},
  ): void {
    if (this.#redraws) {
      eraseLiveLine();
      this.#shown = "";
    }
    const time = new Date().toISOString();
    const line = this.#json
      ? toJson({ time, level, event, message, ...fields })
      : `${time} ${level === "info" ? "" : `${level}: `}${message}`;
    (level === "info" ? process.stdout : process.stderr).write(`${line}\n`);
  }
}
