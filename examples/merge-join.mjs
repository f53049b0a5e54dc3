// A merge join of two sorted inputs that arrive in batches, as an index's leaf pages do.
// Run it with: node examples/merge-join.mjs
import { BatchRing } from "walahead";

/** A ring over `rows`, which it loads three at a time. */
function scan(rows) {
  return new BatchRing({
    load(from) {
      const start = from ? from.start + from.length : 0;
      const batch = rows.slice(start, start + 3);
      return batch.length > 0 ? { start, length: batch.length, rows: batch } : undefined;
    },
  });
}

const rowOf = (item) => item?.batch.rows[item.index];

function* mergeJoin(outer, inner) {
  let left = rowOf(outer.next());
  let right = rowOf(inner.next());
  while (left && right) {
    const { key } = left;
    if (key < right.key) left = rowOf(outer.next());
    else if (key > right.key) right = rowOf(inner.next());
    else {
      // Every outer row with this key needs the same inner rows, which may span several batches.
      inner.mark();
      for (; left?.key === key; left = rowOf(outer.next())) {
        right = rowOf(inner.restore());
        for (; right?.key === key; right = rowOf(inner.next())) yield [left, right];
      }
    }
  }
}

const table = (name, keys) => keys.map((key, i) => ({ key, name: `${name} ${i + 1}` }));
const orders = scan(table("order", [1, 2, 2, 4, 7, 7]));
const parcels = scan(table("parcel", [0, 2, 2, 2, 3, 7, 7, 9]));

for (const [order, parcel] of mergeJoin(orders, parcels)) {
  console.log(`customer ${order.key}: ${order.name}, ${parcel.name}`);
}
orders.close();
parcels.close();
