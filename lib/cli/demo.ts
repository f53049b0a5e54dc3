import { fileURLToPath } from "node:url";
import type { Command } from "commander";
import { addExample, addJsonFlag } from "./flags.js";
import { addScratchFlag, runReplay } from "./replay.js";

const capture = fileURLToPath(new URL("../../demo", import.meta.url));

export function define(command: Command): void {
  command.description(
    "Replay the WAL that comes with walahead under each policy: an update of a table with several " +
      "indexes, and then random updates without page images, from a real PostgreSQL 18.",
  );
  addJsonFlag(addScratchFlag(command)).action((flags) => runReplay(capture, flags));
  addExample(command, "demo --scratch /data/tmp");
}
