import { createRequire } from "node:module";

export const ownManifest = (): { version: string; description: string } =>
  createRequire(import.meta.url)("../../package.json");
