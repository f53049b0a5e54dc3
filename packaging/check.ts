// The ecosystem's checks of the npm tarball.

import { join } from "node:path";
import { temporaryFolder } from "../test/harness/postgres/cleanup.js";
import { tool } from "./tools.js";

const folder = temporaryFolder("tarball");
const pack = ["pack", "--silent", "--ignore-scripts", "--pack-destination", folder.path];
const tarball = join(folder.path, tool("npm", pack).trim());
console.log(tool("npx", ["publint", "run", "--strict", tarball]));
console.log(tool("npx", ["attw", "--profile", "node16", tarball]));
folder.remove();
