import type { Command } from "commander";

export interface CommandEntry {
  name: string;
  summary: string;
  /** Only the command that runs is loaded, which keeps start-up short. */
  load(): Promise<{ define(command: Command): void }>;
}

export const commands: CommandEntry[] = [];
