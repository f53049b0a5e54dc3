import { Argument, type Command } from "commander";
import { type PageCacheOptions, type PageCacheResult, pageCache } from "../cache/page-cache.js";
import { needsDataDirectory } from "../cache/relations.js";
import type { CachedFile, PageCacheAction } from "../core/bindings/cache.js";
import { formatBytes, formatPercent, plural } from "../core/format.js";
import { withPgdata } from "./default-input.js";
import { addExample, addJsonFlag, type Flags } from "./flags.js";
import { printResult, withTerminal } from "./terminal.js";

/** A data directory has thousands of files, and nearly all of them are tiny. */
const LISTED_FILES = 40;

function mapCell(fraction: number): string {
  if (fraction === 0) return ".";
  if (fraction === 1) return "#";
  return fraction < 0.5 ? "-" : "+";
}

function residency({ bytes, residentBytes, map }: CachedFile): string[] {
  if (residentBytes === null || map === null) return ["", formatBytes(bytes), "unknown", ""];
  const share = formatPercent(residentBytes, bytes);
  return [map.map(mapCell).join(""), formatBytes(bytes), formatBytes(residentBytes), share];
}

function summary(result: PageCacheResult): string {
  const { action, dryRun, files, bytes, residentBytes: now, residentBytesBefore: before } = result;
  const whole = `${formatBytes(bytes)} in ${plural(files.length, "file")}`;
  const verb = dryRun ? `Would ${action}` : action === "evict" ? "Evicted" : "Loaded";
  if (now === null || before === null) {
    return `${action === "status" ? "" : `${verb} `}${whole}; how much is cached is unknown.`;
  }
  const state = `${formatBytes(now)} of ${whole} is cached (${formatPercent(now, bytes)}).`;
  if (action === "status") return state;
  const after = !dryRun ? now : action === "evict" ? 0 : bytes;
  const moved = action === "evict" ? before - after : after - before;
  return `${verb} ${formatBytes(Math.max(0, moved))}; ${state}`;
}

async function render(result: PageCacheResult, all: boolean): Promise<string> {
  const { renderTable } = await import("./render/table.js");
  const { files } = result;
  const listsAll = all || files.length <= LISTED_FILES;
  const listed = listsAll
    ? files
    : files.toSorted((a, b) => b.bytes - a.bytes).slice(0, LISTED_FILES);
  const named = listed.some(({ name }) => name !== undefined);
  const head = ["map (. none, - some, + most, # all)", "size", "cached", "share"];
  const labels = ({ path, name = "" }: CachedFile) => (named ? [path, name] : [path]);
  const titles = named ? ["file", "relation"] : ["file"];
  const rows = listed.map((file) => [...labels(file), ...residency(file)]);
  return [
    renderTable([...titles, ...head], rows, titles.length + 1),
    ...(listsAll ? [] : [`These are the ${LISTED_FILES} largest files; --all lists every one.`]),
    "",
    summary(result),
  ].join("\n");
}

export function define(command: Command): void {
  command
    .description(
      "Show, empty or fill the kernel's page cache for files, folders or relations. " +
        "No data is changed, and no server needs to run.",
    )
    .addArgument(new Argument("<action>", "what to do").choices(["status", "evict", "load"]))
    .argument("[path...]", "files, and folders to search")
    .option(
      "--relation <relation>",
      "a path such as base/5/16384, [[tablespace/]database/]relfilenumber, or with --dsn a name; " +
        "may be repeated",
      (relation: string, earlier: string[] = []) => [...earlier, relation],
    )
    .option(
      "--pgdata <dir>",
      "the relation's data directory (default: $PGDATA, or the one that runs)",
    )
    .option("--dsn <dsn>", "the server and database that know the relations' names")
    .option("--fork <list>", "any of main, fsm, vm, init (default: all; with --blocks, main)")
    .option("--blocks <range>", "only these 8 kB blocks of each file or fork: 7, 0-127 or 128-")
    .option("--with-indexes", "add a named relation's indexes")
    .option("--with-toast", "add a named relation's TOAST table")
    .option("--all", `list every file, not only the ${LISTED_FILES} largest`)
    .option("--dry-run", "say what would be evicted or loaded");
  addExample(
    addJsonFlag(command),
    "cache status $PGDATA/base",
    "cache evict --pgdata $PGDATA --relation 16384",
    "cache load --dsn postgresql://localhost/shop --relation orders --with-indexes",
    "cache load $PGDATA/base/5/16384 --blocks 0-1023",
  ).action(
    async (
      action: PageCacheAction,
      paths: string[],
      { all = false, ...flags }: Flags<PageCacheOptions> & { all?: boolean },
    ) => {
      const needsCluster =
        flags.dsn === undefined &&
        [flags.relation ?? []].flat().map(String).some(needsDataDirectory);
      const result = await withTerminal(needsCluster ? withPgdata(flags) : flags, (options) =>
        pageCache(action, paths, options),
      );
      await printResult(result, flags.json, () => render(result, all));
    },
  );
}
