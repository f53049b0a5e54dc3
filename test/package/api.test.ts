// What a release exports, it keeps. A change to these snapshots may only add.
import { readFileSync } from "node:fs";
import ts from "typescript";
import { describe, expect, it } from "vitest";
import { commands } from "../../lib/cli/commands.js";
import { apiReference } from "../../packaging/manual/api.js";
import { run } from "../harness/postgres/index.js";
import { runCli } from "../support/cli.js";

const ENTRY = "dist/index.d.ts";

/** The exported declarations, and all of our own that they mention, without comments. */
function publicDeclarations(): string {
  const program = ts.createProgram([ENTRY], {
    module: ts.ModuleKind.NodeNext,
    noLib: true,
    types: [],
  });
  const checker = program.getTypeChecker();
  const printer = ts.createPrinter({ removeComments: true });
  const exported = checker.getExportsOfModule(
    checker.getSymbolAtLocation(program.getSourceFile(ENTRY)),
  );
  const printed = new Map<ts.Node, string>();

  const add = (symbol: ts.Symbol, label: string) => {
    const target = symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
    for (const declaration of target.declarations ?? []) {
      const file = declaration.getSourceFile();
      const isTopLevel = declaration.parent === file || ts.isVariableDeclaration(declaration);
      if (printed.has(declaration) || !isTopLevel || file.fileName.includes("node_modules"))
        continue;
      const text = printer.printNode(ts.EmitHint.Unspecified, declaration, file);
      printed.set(
        declaration,
        `// ${label}: ${target.name}\n${text.replace(/^(export )?(declare )?/, "")}`,
      );
    }
  };
  const addMentioned = (node: ts.Node) => {
    const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
    if (symbol) add(symbol, "reachable");
    node.forEachChild(addMentioned);
  };
  for (const symbol of exported) add(symbol, "exported");
  for (const declaration of printed.keys()) addMentioned(declaration);
  return `${[...printed.values()].sort().join("\n\n")}\n`;
}

describe("the library", () => {
  it("keeps its names and signatures", async () => {
    await expect(publicDeclarations()).toMatchFileSnapshot("../snapshots/library.txt");
  });

  it("has a reference that is as `npm run docs:api` makes it", async () => {
    await expect(apiReference()).toMatchFileSnapshot("../../docs/api.md");
  });

  it("has the version of the changelog's first section", () => {
    const { version } = JSON.parse(readFileSync("package.json", "utf8"));
    expect(/^## (.*)/m.exec(readFileSync("CHANGELOG.md", "utf8"))[1]).toBe(version);
  });

  it("has declarations that compile once the internal ones are stripped", () => {
    const program = ts.createProgram([ENTRY], {
      module: ts.ModuleKind.NodeNext,
      target: ts.ScriptTarget.ES2023,
      strict: true,
      types: ["node"],
    });
    const faults = program
      .getSourceFiles()
      .filter(({ fileName }) => !fileName.includes("node_modules"))
      .flatMap((file) => program.getSemanticDiagnostics(file))
      .map(({ file, messageText }) => `${file.fileName}: ${messageText}`);
    expect(faults).toEqual([]);
  });

  it("gives the same objects to import and to require", async () => {
    const script = `
      const required = require("walahead");
      import("walahead").then((imported) =>
        console.log(Object.keys(imported).filter((name) => imported[name] === required[name]).join(" ")));`;
    expect((await run(process.execPath, ["-e", script])).trim().split(" ")).toEqual([
      ...["BatchRing", "Prefetcher", "ReadStream", "RecentHash", "RecentWindow", "WalaheadError"],
      ...[
        "analyze",
        "capture",
        "exportWal",
        "findTargets",
        "follow",
        "formatLsn",
        "joinIndexes",
        "lookup",
        "operationName",
        "pageCache",
        "preallocate",
        "prefetchDecisions",
        "probe",
        "readWal",
        "readWalBatches",
        "recover",
      ],
      ...["replay", "rmgrName", "scanIndex", "stats", "status", "verify", "warm"],
    ]);
  });
});

describe("the command line", () => {
  it("keeps its flags, and every command's help has an example", async () => {
    const lines: string[] = [];
    for (const { name } of commands) {
      const { status, stdout } = await runCli([name, "--help"]);
      expect(status).toBe(0);
      expect(stdout).toMatch(new RegExp(`Examples?:\\n +.*walahead ${name}`));
      lines.push(
        ...Array.from(
          stdout.matchAll(/^ {2}(?:-\w, )?(--[a-z-]+)/gm),
          ([, flag]) => `${name} ${flag}\n`,
        ),
      );
    }
    await expect(lines.sort().join("")).toMatchFileSnapshot("../snapshots/flags.txt");
  });

  it("lists every command once, under what it is for", async () => {
    const { stdout } = await runCli(["--help"]);
    const listed = Array.from(stdout.matchAll(/^ {2}([a-z]+) /gm), ([, name]) => name);
    expect(listed).toEqual([...commands.map(({ name }) => name), "help"]);
    expect(stdout).toMatch(/^Get a server open sooner:\n {2}recover /m);
    expect(stdout).not.toContain("Commands:");
    expect(stdout).toContain("walahead-restore");
  });

  it.each([[[]], [["frobnicate"]], [["cache"]]])("exits with 2 for %j", async (args) => {
    expect(await runCli(args)).toMatchObject({ status: 2, stdout: "" });
  });
});
