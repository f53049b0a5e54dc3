// Which relations fill the WAL with page images?   node wal-analysis.mjs [WAL...]
import { fileURLToPath } from "node:url";
import { readWal } from "walahead";

const demo = fileURLToPath(new URL("demo", import.meta.resolve("walahead/package.json")));
const relations = new Map();

for await (const { blocks } of readWal(process.argv.length > 2 ? process.argv.slice(2) : demo)) {
  for (const { database, relation, image } of blocks) {
    const name = `${database}/${relation}`;
    const totals = relations.get(name) ?? { relation: name, references: 0, images: 0 };
    totals.references++;
    if (image) totals.images++;
    relations.set(name, totals);
  }
}

console.table([...relations.values()].sort((a, b) => b.images - a.images).slice(0, 10));
