// Makes dist/: the library's modules, its types, its entry for require(), and the command line.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { generateDtsBundle } from "dts-bundle-generator";
import { buildSync } from "esbuild";

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
execFileSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], { stdio: "inherit" });

// One file has all that the exports mention, and nothing else.
const [types] = generateDtsBundle(
  [
    {
      filePath: "build/types/index.d.ts",
      output: { exportReferencedTypes: false, noBanner: true },
    },
  ],
  { preferredConfigPath: "tsconfig.build.json" },
);
for (const name of ["index.d.ts", "index.d.cts"])
  writeFileSync(`dist/${name}`, `/// <reference lib="esnext.disposable" />\n${types}`);
writeFileSync("dist/index.cjs", 'module.exports = require("./index.js");\n');

// One CommonJS file halves the time before `follow` starts to read: Node resolves and compiles ES
// modules one by one. A command still loads only when it runs.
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
