// Asks the server which relations some files belong to.

import { realpath } from "node:fs/promises";
import { basename, dirname } from "node:path";
import type { FileRange } from "../core/bindings/cache.js";
import type { RelationId } from "../core/bindings/simulate.js";
import type { Connection } from "../postgres/connection.js";
import { RelationNames } from "../postgres/relation-names.js";
import { parseRelationFile } from "../postgres/relation-path.js";
import { type DatabaseFolder, databaseFolders } from "./database-folders.js";
import { unlessGone } from "./files.js";

/** By path. Folders are compared by where they lead, so another cluster's files get no names. */
export async function namesOfFiles(
  files: FileRange[],
  pgdata: string,
  server: Connection,
): Promise<Map<string, string | undefined>> {
  const byRealPath = new Map<string | undefined, DatabaseFolder>();
  for (const folder of await databaseFolders(pgdata)) {
    byRealPath.set((await unlessGone(realpath(folder.path))) ?? folder.path, folder);
  }
  const byParent = new Map<string, DatabaseFolder | undefined>();
  for (const parent of new Set(files.map(({ path }) => dirname(path)))) {
    byParent.set(parent, byRealPath.get(await unlessGone(realpath(parent))));
  }
  const relations = files.flatMap(({ path }): (RelationId & { path: string })[] => {
    const folder = byParent.get(dirname(path));
    const file = parseRelationFile(basename(path));
    return folder && file ? [{ ...folder, ...file, path }] : [];
  });
  await new RelationNames(server).addTo(relations);
  return new Map(relations.map(({ path, name }) => [path, name]));
}
