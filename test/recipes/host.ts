// A stand-in for a database host: a home folder, and a PATH with walahead and the real tools.
// Nothing of the caller's environment is passed on, so no tool finds a real server or a proxy.

import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { dirname, join } from "node:path";
import { shellWord } from "../../lib/core/format.js";
import {
  Child,
  giveToServer,
  type LaunchOptions,
  requireInstallation,
  serverAccount,
  temporaryFolder,
} from "../harness/postgres/index.js";
import { readableWalahead, walaheadRestore } from "../harness/walahead-command.js";

export const TOOLS = process.env.WALAHEAD_RECIPE_TOOLS ?? "/opt/walahead-recipes";
if (!existsSync(join(TOOLS, "usr/bin"))) {
  throw new Error(`the tools are not in ${TOOLS}. Run test/recipes/setup as root.`);
}

/** Debian 12's own, and the newest that its tools know. */
export const installation = requireInstallation(15);

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export class Host {
  readonly home: string;
  readonly env: Record<string, string>;
  readonly #removeHome: () => void;
  readonly #children: Child[] = [];

  constructor() {
    ({ path: this.home, remove: this.#removeHome } = temporaryFolder("host"));
    giveToServer(this.home);
    const folders = [this.folder("bin"), dirname(walaheadRestore()), join(TOOLS, "usr/bin")];
    this.env = {
      HOME: this.home,
      LC_ALL: "C.UTF-8",
      PATH: [...folders, installation.binDir, "/usr/bin", "/bin"].join(":"),
      PYTHONPATH: join(TOOLS, "usr/lib/python3/dist-packages"),
    };
    this.addCommand("walahead", process.execPath, readableWalahead());
  }

  folder(name: string): string {
    const path = join(this.home, name);
    mkdirSync(path, { recursive: true });
    giveToServer(path);
    return path;
  }

  write(name: string, ...lines: string[]): string {
    const path = join(this.home, name);
    writeFileSync(path, `${lines.join("\n")}\n`);
    giveToServer(path);
    return path;
  }

  addCommand(name: string, ...words: string[]): void {
    const script = `#!/bin/sh\nexec ${words.map(shellWord).join(" ")} "$@"\n`;
    writeFileSync(join(this.home, "bin", name), script, { mode: 0o755 });
  }

  /** Starts one command, as the server's user. It ends with the host at the latest. */
  start(command: string, options: LaunchOptions = {}): Child {
    const child = this.#shell(`exec ${command}`, options);
    this.#children.push(child);
    return child;
  }

  /** Runs a script as the server's user, and returns its standard output. A failure throws. */
  async run(script: string): Promise<string> {
    const { status, stdout, stderr } = await this.#shell(script).outcome;
    if (status !== 0) throw new Error(`${script}\nended with ${status}:\n${stdout}${stderr}`);
    return stdout;
  }

  async dispose(): Promise<void> {
    for (const child of this.#children.reverse()) await child.stop();
    this.#removeHome();
  }

  #shell(script: string, options: LaunchOptions = {}): Child {
    const { home: cwd, env } = this;
    return new Child("/bin/sh", ["-ec", script], { account: serverAccount, cwd, env, ...options });
  }
}
