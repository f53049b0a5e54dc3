// The stream is groups of up to eight items, each group led by a byte with one bit for each item,
// lowest first. A clear bit is a literal byte. A set bit is a match of two bytes: a 4-bit length
// less 3 and a 12-bit distance, with a third byte added to the length when its four bits are set.
#include "base/pglz.h"

#include <algorithm>

namespace walahead {

bool DecompressPglz(Bytes in, std::span<std::byte> out) {
  size_t read = 0;
  size_t written = 0;
  const auto next = [&] { return static_cast<size_t>(in[read++]); };
  while (read < in.size() && written < out.size()) {
    size_t kinds = next();
    for (int item = 0; item < 8 && read < in.size() && written < out.size(); ++item, kinds >>= 1) {
      if ((kinds & 1) == 0) {
        out[written++] = in[read++];
        continue;
      }
      if (in.size() - read < 2) return false;
      const size_t head = next();
      size_t distance = ((head & 0xF0) << 4) | next();
      size_t length = (head & 0x0F) + 3;
      if ((head & 0x0F) == 0x0F) {
        if (read == in.size()) return false;
        length += next();
      }
      if (distance == 0 || distance > written) return false;
      length = std::min(length, out.size() - written);
      // A match longer than its distance repeats itself, so each copy doubles the next one's
      // source.
      for (; length > 0; distance *= 2) {
        const size_t step = std::min(length, distance);
        std::memcpy(&out[written], &out[written - distance], step);
        written += step;
        length -= step;
      }
    }
  }
  return read == in.size() && written == out.size();
}

}  // namespace walahead
