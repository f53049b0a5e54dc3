// A copy of the policy "window", with the same counters, as a start for variations on it.

/** @type {import("walahead").OwnPolicy} */
export default {
  name: "window-copy",
  create(capacity = 4) {
    // No block has the highest number, so this is empty.
    const ring = new Uint32Array(capacity * 4).fill(0xffffffff);
    let oldest = 0;
    const remember = (tablespace, database, relation, block) => {
      for (let at = 0; at < ring.length; at += 4) {
        if (ring[at + 3] !== block || ring[at + 2] !== relation) continue;
        if (ring[at + 1] === database && ring[at] === tablespace) return 1;
      }
      ring[oldest] = tablespace;
      ring[oldest + 1] = database;
      ring[oldest + 2] = relation;
      ring[oldest + 3] = block;
      oldest = (oldest + 4) % ring.length;
      return 0;
    };
    const rememberAll = (keys) => {
      const found = new Uint8Array(keys.length / 4);
      for (let i = 0; i < keys.length; i += 4)
        found[i / 4] = remember(keys[i], keys[i + 1], keys[i + 2], keys[i + 3]);
      return found;
    };
    return { rememberAll };
  },
};
