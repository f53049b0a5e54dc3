// Running commands on a database host that has neither Node nor a compiler.

import { join } from "node:path";
import { beforeAll } from "vitest";
import { PACKAGES } from "../../packaging/runtime-files.js";
import { Child, type Outcome, run } from "../harness/postgres/index.js";
import { suiteFolder } from "../support/temp.js";
import { APART, databaseHost } from "./debian-root.js";

/** A system in a folder, with no network. */
export class Root {
  constructor(readonly path: string) {}

  #command(script: string): string[] {
    const env = ["env", "-i", "PATH=/usr/sbin:/usr/bin", "HOME=/root", "LANG=C.UTF-8"];
    const bash = ["bash", "-e", "-o", "pipefail", "-c", script];
    return [...APART, "--net", `--root=${this.path}`, "--wd=/", "--mount-proc", ...env, ...bash];
  }

  /** What a script prints. It must succeed. */
  run(script: string): Promise<string> {
    return run("unshare", this.#command(script), { stopSignal: "SIGKILL" });
  }

  attempt(script: string): Promise<Outcome> {
    return new Child("unshare", this.#command(script), { stopSignal: "SIGKILL" }).outcome;
  }
}

/** A copy of the database host for a whole suite, with the packages in /packages. */
export function suiteHost(): Root {
  const root = new Root(suiteFolder());
  beforeAll(async () => {
    await run("cp", ["--archive", `${databaseHost()}/.`, root.path]);
    await run("cp", ["--recursive", PACKAGES, join(root.path, "packages")]);
  });
  return root;
}
