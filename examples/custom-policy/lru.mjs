// Least recently used: unlike the server's window, finding a block renews it.
//
//   walahead analyze demo --policy window-fpw,examples/custom-policy/lru.mjs:16

/** @type {import("walahead").OwnPolicy} */
export default {
  name: "lru",
  rememberOverwrites: true,
  create(capacity = 4) {
    const recent = new Set(); // The least recently used comes first.
    const remember = (key) => {
      const found = recent.delete(key);
      recent.add(key);
      if (recent.size > capacity) recent.delete(recent.values().next().value);
      return found;
    };
    const rememberAll = (keys) => {
      const found = [];
      for (let i = 0; i < keys.length; i += 4)
        found.push(remember(`${keys[i]}/${keys[i + 1]}/${keys[i + 2]}/${keys[i + 3]}`));
      return found;
    };
    return { rememberAll };
  },
};
