// Whether `follow` runs the server's own restore_command, to see WAL that the server has not fetched.

import { attempt } from "../linux/proc.js";
import { type OwnCommand, ownRestoreCommand } from "../postgres/own-restore-command.js";
import type { Observation } from "../postgres/watch.js";
import type { Cause } from "../status/causes.js";

/** Where the archive or the processor is the limit, fetching all twice would only slow the server. */
const ROOM_TO_FETCH: (Cause | null)[] = ["reads", "apply-delay", "pause", "conflict"];

export class BorrowedCommand {
  readonly #pgdata: string;
  #own: OwnCommand | undefined;
  #startup: Observation["startup"];

  constructor(pgdata: string) {
    this.#pgdata = pgdata;
  }

  get command(): string | undefined {
    return this.#own?.command;
  }

  get whyNot(): string | undefined {
    return this.#own?.command === undefined ? this.#own?.whyNot : undefined;
  }

  /**
   * `setting` is given while the server restores from an archive that we cannot see. Reading ahead
   * removes the cause, so the command is then kept until that recovery ends.
   */
  review({ startup }: Observation, setting: string | undefined, cause: Cause | null): void {
    if (startup !== this.#startup) this.#own = undefined;
    this.#startup = startup;
    if (setting !== undefined && ROOM_TO_FETCH.includes(cause)) {
      this.#own ??= attempt(() => ownRestoreCommand(this.#pgdata, setting));
    }
  }
}
