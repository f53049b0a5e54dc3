// See native/base/free_memory.h; walahead-restore, which has no Node, needs the same figures.
import { addon } from "../core/addon.js";

export const freeMemory = (root = "", pid?: number): number => addon().freeMemory(root, pid);
export const defaultMaxCache = (): number => addon().defaultMaxCache();
