#include <gtest/gtest.h>

#include <map>
#include <random>
#include <vector>

#include "base/crc32c.h"
#include "base/pglz.h"
#include "walahead/base/flat_map.h"

namespace walahead {
namespace {

Bytes BytesOf(std::string_view text) { return std::as_bytes(std::span(text)); }

TEST(Crc32c, GivesThePublishedCheckValue) {
  EXPECT_EQ(Crc32c(BytesOf("123456789")), 0xE3069283);
  EXPECT_EQ(PortableCrc32c(BytesOf("1234"), BytesOf("56789")), 0xE3069283);
}

TEST(Crc32c, InstructionsAgreeWithTablesAtEveryLengthAndAlignment) {
  std::mt19937 random(1);
  std::vector<std::byte> data(4200);
  for (std::byte& byte : data) byte = static_cast<std::byte>(random());
  for (size_t length = 0; length < 4100; ++length) {
    const Bytes bytes = Bytes(data).subspan(length % 9, length);
    const size_t cut = random() % (length + 1);
    ASSERT_EQ(Crc32c(bytes.first(cut), bytes.subspan(cut)), PortableCrc32c(bytes)) << length;
    ASSERT_EQ(Crc32c(bytes, Bytes(data).first(20)), PortableCrc32c(bytes, Bytes(data).first(20)));
  }
}

std::optional<std::string> Expand(std::string_view stream, size_t length) {
  std::string out(length, '?');
  if (!DecompressPglz(BytesOf(stream), std::as_writable_bytes(std::span(out)))) return std::nullopt;
  return out;
}

TEST(Pglz, RepeatsAMatchThatOverlapsItself) {
  EXPECT_EQ(Expand("\x04"
                   "ab\x04\x02",
                   9),
            "ababababa");
}

TEST(Pglz, RefusesBrokenStreams) {
  EXPECT_EQ(Expand("\x04"
                   "ab\x04\x03",
                   9),
            std::nullopt)
      << "a match before the start";
  EXPECT_EQ(Expand("\x04"
                   "ab\x04",
                   9),
            std::nullopt)
      << "half a match";
  EXPECT_EQ(Expand("\x04"
                   "ab\x04\x02",
                   10),
            std::nullopt)
      << "too little output";
  EXPECT_EQ(Expand("\x04"
                   "ab\x04\x02z",
                   9),
            std::nullopt)
      << "input left over";
}

TEST(FlatMap, AgreesWithAnOrderedMap) {
  std::mt19937_64 random(2);
  FlatMap<uint64_t, uint64_t> map;
  std::map<uint64_t, uint64_t> model;
  for (uint64_t step = 0; step < 100000; ++step) {
    const uint64_t key = random() % 700;
    const uint64_t* found = map.Find(key);
    ASSERT_EQ(found != nullptr, model.contains(key));
    ASSERT_EQ(found != nullptr ? *found : 0, found != nullptr ? model[key] : 0);
    if (random() % 2 == 0) {
      map[key] = model[key] = step;
    } else {
      map.Erase(key);
      model.erase(key);
    }
    ASSERT_EQ(map.size(), model.size());
  }
}

}  // namespace
}  // namespace walahead
