import { defineConfig } from "vitest/config";

const MINUTE = 60_000;

// The install checks compile the addon several times, and the recipes need tools of their own, so
// they run only when asked for.
const ON_REQUEST = ["install", "recipes"];
// The packages' tests have settings of their own.
const QUICK = `!(${[...ON_REQUEST, "packages"].join("|")})`;

export default defineConfig(({ mode }) => ({
  test: {
    include: [`test/${ON_REQUEST.includes(mode) ? mode : QUICK}/*.test.ts`],
    testTimeout: (ON_REQUEST.includes(mode) ? 15 : 2) * MINUTE,
    hookTimeout: (mode === "recipes" ? 5 : 2) * MINUTE,
    maxWorkers: 2,
    // A command that is given no cluster must not find one that matters.
    env: { PGDATA: "/nonexistent/pgdata" },
  },
}));
