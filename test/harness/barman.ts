// A local Barman with one server, "main", which it backs up with pg_basebackup.

import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Cluster, giveToServer, run, type Settings, serverAccount } from "./postgres/index.js";

export class Barman {
  /** For the server. */
  readonly archiving: Settings;

  constructor(readonly home: string) {
    mkdirSync(join(home, "main/incoming"), { recursive: true });
    for (const folder of ["", "main", "main/incoming"]) giveToServer(join(home, folder));
    this.archiving = {
      archive_mode: true,
      archive_command: `cp %p ${home}/%f && mv ${home}/%f ${home}/main/incoming/`,
    };
  }

  run(...args: string[]): Promise<string> {
    const env = { PATH: process.env.PATH, HOME: this.home };
    const options = { account: serverAccount, cwd: "/", env };
    return run("barman", ["-c", join(this.home, "barman.conf"), ...args], options);
  }

  async backUp(primary: Cluster, ...settings: string[]): Promise<void> {
    const user = execFileSync("id", ["-un"], { ...serverAccount, encoding: "utf8" }).trim();
    const lines = [
      "[barman]",
      `barman_home = ${this.home}`,
      `barman_user = ${user}`,
      `log_file = ${this.home}/log`,
      "[main]",
      `conninfo = host=${primary.folder} user=postgres`,
      "backup_method = postgres",
      "archiver = on",
      `path_prefix = ${primary.installation.binDir}`,
      "immediate_checkpoint = true",
      ...settings,
    ];
    writeFileSync(join(this.home, "barman.conf"), `${lines.join("\n")}\n`);
    await this.run("switch-wal", "--force", "--archive", "main");
    await this.run("backup", "main");
  }
}
