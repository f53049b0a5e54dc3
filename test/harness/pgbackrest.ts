// A local pgBackRest repository that holds an archive's WAL.

import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Cluster, giveToServer, run, serverAccount } from "./postgres/index.js";

/** Debian 12's pgBackRest knows servers up to 15. It reads nothing that later ones have changed. */
const NEWEST_KNOWN = 15;

export class Repository {
  readonly #folder: string;
  readonly #settings: string[];

  constructor(folder: string, ...settings: string[]) {
    this.#folder = folder;
    this.#settings = settings;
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
      ...this.#settings,
      "[main]",
      `pg1-path=${cluster.dataDir}`,
      `pg1-socket-path=${cluster.folder}`,
      "pg1-user=postgres",
    ];
    writeFileSync(config, `${lines.join("\n")}\n`, { mode: 0o644 });
    const force =
      cluster.installation.major > NEWEST_KNOWN ? [`--pg-version-force=${NEWEST_KNOWN}`] : [];
    return [`--config=${config}`, "--stanza=main", ...force];
  }

  run(cluster: Cluster, ...args: string[]): Promise<string> {
    const options = { account: serverAccount, cwd: "/" };
    return run("pgbackrest", [...this.#words(cluster), ...args], options);
  }

  /** For a stopped copy of the cluster. */
  async create(cluster: Cluster): Promise<void> {
    mkdirSync(this.#folder);
    giveToServer(this.#folder);
    await this.run(cluster, "--no-online", "stanza-create");
  }

  /** Creates it, and pushes each segment of `archive`. */
  async fill(cluster: Cluster, archive: string, ...flags: string[]): Promise<void> {
    await this.create(cluster);
    for (const name of readdirSync(archive).filter((each) => /^[0-9A-F]{24}$/.test(each))) {
      await this.run(cluster, ...flags, "archive-push", join(archive, name));
    }
  }

  archiveCommand(cluster: Cluster): string {
    return `pgbackrest ${this.#words(cluster).join(" ")} archive-push %p`;
  }

  restoreCommand(cluster: Cluster, flags = ""): string {
    return `pgbackrest ${this.#words(cluster).join(" ")} ${flags} archive-get %f %p`;
  }
}
