// Node 20's availableParallelism() takes no notice of a cgroup's quota. See native/base/cores.h.
import { addon } from "../core/addon.js";

export const availableCores = (root = ""): number => addon().availableCores(root);
