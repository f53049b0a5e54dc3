// The life of the .deb on a host with neither Node nor a compiler. The tests run in this order.
import { cpSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, it } from "vitest";
import { commands } from "../../lib/cli/commands.js";
import { X64 } from "../../packaging/targets.js";
import { suiteHost } from "./host.js";
import { CHARTS_DEB, debFor } from "./made.js";

const host = suiteHost();
const install = (deb: string) => host.run(`apt-get install --yes /packages/${basename(deb)}`);
const systemFiles = () => host.run("find /etc /opt /usr | sort");
const flagsIn = (help: string) =>
  [...help.matchAll(/^ {2}(?:-\w, )?(--[\w-]+)/gm)].map((m) => m[1]);
const lines = (text: string) => text.split("\n").filter(Boolean);
const PROGRAMS = [
  "walahead",
  "walahead-restore",
  ...commands.map(({ name }) => `walahead ${name}`),
];
const INSTANCE = "walahead-follow@var-lib-postgresql-15-main.service";
let before: string;

function copyIn(script: string): string {
  cpSync(join("test/packages", script), join(host.path, "packages", script));
  return `/packages/${script}`;
}

it("installs where there is no Node and no compiler", async () => {
  const found = await host.attempt("command -v node nodejs cc gcc g++ clang make");
  expect(found).toMatchObject({ status: 1, stdout: "" });
  before = await systemFiles();
  await install(debFor(X64));
  expect(await host.run("dpkg --verify walahead")).toBe("");
  expect(await host.run("find /usr/lib/walahead ! -type l -perm /022 -o ! -user root")).toBe("");
});

it("runs the demo, as the server's user", async () => {
  const { policies } = JSON.parse(await host.run("runuser -u postgres -- walahead demo --json"));
  expect(policies).toHaveLength(5);
  expect(new Set(policies.map(({ digest }) => digest)).size).toBe(1);
});

it("serves a restore of PostgreSQL through walahead-restore", async () => {
  const output = await host.run(`runuser -u postgres -- bash ${copyIn("restore.sh")}`);
  const [original, restored] = lines(output);
  expect(original).toMatch(/^100000\|\w{32}$/);
  expect(restored).toBe(original);
  expect(output).toContain("archive recovery complete");
  expect(
    output.match(/was ready in the spool|fetched while the server waited/g)?.length,
  ).toBeGreaterThan(5);
});

describe("the unit", () => {
  it("passes systemd-analyze verify", async () => {
    const outcome = await host.attempt(`systemd-analyze verify --man=yes ${INSTANCE}`);
    expect(outcome).toMatchObject({ status: 0, stdout: "", stderr: "" });
  });

  it("has a command that follows the cluster that the instance names", async () => {
    const unit = readFileSync(
      `${host.path}/usr/lib/systemd/system/walahead-follow@.service`,
      "utf8",
    );
    const setting = (name: string) => new RegExp(`^${name}=(.*)`, "m").exec(unit)[1];
    const pgdata = await host.run(`systemd-escape --unescape --path --instance ${INSTANCE}`);
    const command = setting("ExecStart").replace("%f", pgdata.trim());
    const log = await host.run(`
      export ${setting("Environment")}
      coproc { exec setpriv --reuid ${setting("User")} --regid postgres --init-groups ${command}; }
      follow=$COPROC_PID
      read -r -u "\${COPROC[0]}" line; echo "$line"
      kill $follow; wait $follow`);
    expect(JSON.parse(log).message).toMatch(/warming from 0\/\w+/);
  });
});

it.each(PROGRAMS)("man and bash know every flag of %s", async (program) => {
  const flags = flagsIn(await host.run(`${program} --help`));
  const page = await host.attempt(`MANWIDTH=200 man --warnings=w ${program}`);
  expect(page).toMatchObject({ status: 0, stderr: "" });
  for (const flag of flags) expect(page.stdout).toMatch(new RegExp(`^ +(-\\w, )?${flag}\\b`, "m"));
  expect(await bashOffers(`${program} --`)).toEqual(expect.arrayContaining(flags));
});

it("apropos finds the pages", async () => {
  expect(await host.run("mandb --quiet; whatis walahead-follow")).toContain("recovering server");
});

/** bash-completion loads the script by the program's name, as it does at the first tab. */
async function bashOffers(line: string): Promise<string[]> {
  const words = line.split(" ");
  const offers = await host.run(`
    set +e; . /usr/share/bash-completion/bash_completion; __load_completion ${words[0]}
    COMP_WORDS=(${words.map((word) => `'${word}'`).join(" ")}) COMP_CWORD=${words.length - 1}
    read -r _ _ completer _ < <(complete -p ${words[0]})
    $completer ${words[0]} '${words.at(-1)}' '${words.at(-2)}' 2>/dev/null
    printf '%s\\n' "\${COMPREPLY[@]}"`);
  return lines(offers);
}

describe.each([
  ["walahead fol", "follow"],
  ["walahead follow --metrics-p", "--metrics-port"],
  ["walahead cache ev", "evict"],
  ["walahead follow --pgdata /var/lib/postg", "/var/lib/postgresql"],
  ["walahead replay /etc/debian_v", "/etc/debian_version"],
  ["walahead-restore --max", "--max-spool"],
])("%s is completed", (line, word) => {
  it.each([
    ["bash --norc -i", ". /usr/share/bash-completion/bash_completion"],
    ["zsh -f -i", "bindkey -e; autoload compinit; compinit -D"],
  ])("by %s", async (shell, setUp) => {
    const completed = await host.run(`
      mount -t devpts -o newinstance devpts /dev/pts
      timeout 120 zsh ${copyIn("press-tab.zsh")} '${shell}' '${setUp}' '${line}'`);
    expect(completed.replace(/[/=]?\n$/, "")).toBe(line.replace(/\S+$/, word));
  });

  it("by fish", async () => {
    const [first] = lines(await host.run(`fish -c 'complete -C "${line}"'`));
    expect(first.split(/\/?(\t|$)/)[0]).toBe(word);
  });
});

it("draws charts once walahead-charts is installed, and says so until then", async () => {
  const analyze =
    "walahead analyze /usr/lib/walahead/libexec/walahead/demo --html /tmp/report.html";
  const refusal = await host.attempt(analyze);
  expect(refusal).toMatchObject({ status: 1, stdout: "" });
  expect(refusal.stderr).toMatch(/^walahead: --html needs .*walahead-charts.*\n$/);
  await install(CHARTS_DEB);
  await host.run(analyze);
  expect(readFileSync(join(host.path, "tmp/report.html"), "utf8")).toContain("<svg");
});

it("keeps an instance enabled through an upgrade, and leaves nothing when it is removed", async () => {
  await host.run(`systemctl enable ${INSTANCE}`);
  await host.run(`dpkg --install /packages/${basename(debFor(X64))}`);
  expect(await host.run(`systemctl is-enabled ${INSTANCE}`)).toBe("enabled\n");
  await host.run("apt-get purge --yes walahead");
  expect(lines(await systemFiles())).toEqual(lines(before));
});
