// A local pgBackRest repository that holds an archive's WAL.

import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Cluster, giveToServer, run, serverAccount } from "./postgres/index.js";

/** Debian 12's pgBackRest knows servers up to 15. It reads nothing that later ones have changed. */
const NEWEST_KNOWN = 15;

export class Repository {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** The command up to its verb, for `cluster`, whose folder takes the spool and the locks. */
  #words(cluster: Cluster): string[] {
    const config = join(cluster.folder, "pgbackrest.conf");
    const lines = [
      "[global]",
      `repo1-path=${this.#folder}`,
      `spool-path=${cluster.folder}/spool`,
      `lock-path=${cluster.folder}/lock`,
      `log-path=${cluster.folder}`,
      "[main]",
      `pg1-path=${cluster.dataDir}`,
    ];
    writeFileSync(config, `${lines.join("\n")}\n`, { mode: 0o644 });
    const force =
      cluster.installation.major > NEWEST_KNOWN ? [`--pg-version-force=${NEWEST_KNOWN}`] : [];
    return [`--config=${config}`, "--stanza=main", ...force];
  }

  /** Creates it for a stopped copy of the cluster, and pushes each segment of `archive`. */
  async fill(cluster: Cluster, archive: string): Promise<void> {
    mkdirSync(this.#folder);
    giveToServer(this.#folder);
    const pgbackrest = (...args: string[]) =>
      run("pgbackrest", [...this.#words(cluster), ...args], { account: serverAccount, cwd: "/" });
    await pgbackrest("--no-online", "stanza-create");
    for (const name of readdirSync(archive).filter((each) => /^[0-9A-F]{24}$/.test(each))) {
      await pgbackrest("archive-push", join(archive, name));
    }
  }

  restoreCommand(cluster: Cluster, flags = ""): string {
    return `pgbackrest ${this.#words(cluster).join(" ")} ${flags} archive-get %f %p`;
  }
}
