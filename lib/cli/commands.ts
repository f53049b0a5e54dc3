import type { Command } from "commander";

export interface CommandEntry {
  name: string;
  summary: string;
  /** Only the command that runs is loaded, which keeps start-up short. */
  load(): Promise<{ define(command: Command): void }>;
}

/** By what the user wants, in the order of --help. */
export const commandGroups: Record<string, CommandEntry[]> = {
  "Try it": [
    {
      name: "demo",
      summary: "replay the small capture that comes with walahead",
      load: () => import("./demo.js"),
    },
  ],
  "Prepare a restore": [
    {
      name: "targets",
      summary: "find a drop or a mass delete, and the target that stops just before it",
      load: () => import("./targets.js"),
    },
    {
      name: "verify",
      summary: "say how far a backup and its archive can be restored, or what is wrong",
      load: () => import("./verify.js"),
    },
  ],
  "Get a server open sooner": [
    {
      name: "recover",
      summary: "start a restore or a crashed server, and get it open safely and soon",
      load: () => import("./recover.js"),
    },
    {
      name: "status",
      summary: "say when a recovering server will open, and what holds it back",
      load: () => import("./status.js"),
    },
    {
      name: "analyze",
      summary: "predict from WAL alone when the server opens, and rank what would help",
      load: () => import("./analyze.js"),
    },
    {
      name: "follow",
      summary: "read data pages ahead of a recovering server",
      load: () => import("./follow.js"),
    },
    {
      name: "warm",
      summary: "read ahead, once, for a stopped or crashed cluster",
      load: () => import("./warm.js"),
    },
    {
      name: "prealloc",
      summary: "create WAL segments before a burst of writes needs them",
      load: () => import("./prealloc.js"),
    },
    {
      name: "cache",
      summary: "show, empty or fill the page cache, by file or relation",
      load: () => import("./cache.js"),
    },
  ],
  "See what is in the WAL": [
    {
      name: "stats",
      summary: "check WAL, and total it by resource manager, relation and block",
      load: () => import("./stats.js"),
    },
    {
      name: "dump",
      summary: "print records and their blocks as text, JSON Lines or CSV",
      load: () => import("./dump.js"),
    },
    {
      name: "capture",
      summary: "write a small trace of WAL that holds no row data",
      load: () => import("./capture.js"),
    },
  ],
  "Compare prefetch policies": [
    {
      name: "replay",
      summary: "replay WAL's I/O on real storage under each prefetch policy",
      load: () => import("./replay.js"),
    },
    {
      name: "lookup",
      summary: "compare a window and a hash of recent blocks: waste, look-up cost and time",
      load: () => import("./lookup.js"),
    },
    {
      name: "scan",
      summary: "read a B-tree index and its heap pages, with prefetching",
      load: () => import("./scan.js"),
    },
    {
      name: "export",
      summary: "write a policy's reads for fio, or block references for libCacheSim",
      load: () => import("./export.js"),
    },
  ],
};

export const commands: CommandEntry[] = Object.values(commandGroups).flat();
