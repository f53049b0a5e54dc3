// Links the command line into one CommonJS file, which halves the time before `follow` starts to
// read: Node resolves and compiles ES modules one by one. A command still loads only when it runs.

import { buildSync } from "esbuild";

buildSync({
  entryPoints: ["lib/cli/main.ts"],
  // As deep as the modules that it stands for, which find the package's root from their own URL.
  outfile: "dist/cli/linked.cjs",
  bundle: true,
  packages: "external",
  platform: "node",
  target: "node20",
  format: "cjs",
  define: { "import.meta.url": "ownUrl" },
  banner: {
    js: '"use strict"; const ownUrl = require("node:url").pathToFileURL(__filename).href;',
  },
});
