// The scan and the page parser, on the real files in test/fixtures/btree.
#include "walahead/index/index_scan.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/input_file.h"
#include "index/heap_page.h"

namespace walahead {
namespace {

std::vector<std::byte> Fixture(const std::string& name) {
  std::vector<std::byte> bytes(size_t{1} << 20);
  InputFile file(File::Open(WALAHEAD_FIXTURES "/btree/" + name + ".gz"));
  bytes.resize(file.ReadAt(0, std::span(bytes)));
  return bytes;
}

class IndexScanTest : public testing::Test {
 protected:
  std::string Unpack(const std::string& name) {
    std::string path = folder_.path() + "/" + name;
    File::Open(path, O_WRONLY | O_CREAT).WriteAt(0, Fixture(name));
    return path;
  }

  TemporaryFolder folder_{testing::TempDir(), "walahead-test-"};
  Task task_;
};

// Moves the scan at random, and an index into `tids` along with it.
void CompareRandomMoves(IndexScan& scan, const std::vector<Tid>& tids, Bytes heap, unsigned seed) {
  std::mt19937 random(seed);
  const int count = static_cast<int>(tids.size());
  std::optional<int> at;
  std::optional<int> mark;
  const auto check = [&](const IndexScan::Row* row) {
    ASSERT_EQ(row != nullptr, *at >= 0 && *at < count);
    if (row == nullptr) return;
    ASSERT_EQ(row->tid, tids[*at]);
    ASSERT_EQ(std::memcmp(row->page, &heap[row->tid.block * kBlockSize], kBlockSize), 0);
  };
  for (int round = 0; round < 100 && !testing::Test::HasFailure(); ++round) {
    const unsigned choice = random() % 16;
    if (choice < 9) {
      const int step = choice < 6 ? 1 : -1;
      for (unsigned n = 1 + random() % (random() % 4 == 0 ? 900 : 9); n > 0; --n) {
        at = std::clamp(at.value_or(step > 0 ? -1 : count) + step, -1, count);
        check(scan.Next(static_cast<Direction>(step)));
      }
    } else if (choice < 12) {
      if (scan.Mark()) mark = at;
    } else if (choice < 15 && mark) {
      at = mark;
      check(scan.Restore());
    } else if (choice == 15) {
      scan.Rescan();
      at = mark = std::nullopt;
    }
  }
}

TEST_F(IndexScanTest, TurnsRestoresAndRescansAgreeWithAPlainScan) {
  const std::vector<std::byte> heap = Fixture("heap");
  for (const char* index : {"id", "dup"}) {
    IndexScanOptions options{
        .index_path = Unpack(index), .heap_path = Unpack("heap"), .io_concurrency = 0};
    std::vector<Tid> tids;
    IndexScan plain(options, task_);
    while (const IndexScan::Row* row = plain.Next(Direction::kForward)) tids.push_back(row->tid);
    ASSERT_EQ(tids.size(), 4000U);

    for (unsigned seed = 0; seed < 12; ++seed) {
      SCOPED_TRACE(Concat(index, ", seed ", seed));
      // Direct reads always miss, which keeps the look-ahead going.
      options.btree.direct = seed % 4 != 0;
      options.pool_pages = 8 + seed * 4;
      options.io_concurrency = 1 + seed;
      options.yield = seed % 2 == 0;
      options.limit_hint = seed % 3 == 0 ? std::optional(seed * 20) : std::nullopt;
      IndexScan scan(options, task_);
      CompareRandomMoves(scan, tids, heap, seed);
    }
  }
}

TEST(BtreePage, AnyChangedBytesGiveAPageOrAnError) {
  const std::vector<std::byte> index = Fixture("dup");
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 20000; ++round) {
    const auto start =
        index.begin() + (1 + random() % (index.size() / kBlockSize - 1)) * kBlockSize;
    // A block of its own, so that AddressSanitizer sees a read beyond it.
    std::vector<std::byte> page(start, start + kBlockSize);
    for (int n = 0; n < 4; ++n) {
      page[random() % (n % 2 == 0 ? 80 : kBlockSize)] = static_cast<std::byte>(random());
    }
    try {
      const BtreePage parsed = ParseBtreePage(PageBytes(page), {"index", 1}, KeyType::kInt8, false);
      for (const BtreeItem& item : parsed.items) {
        ASSERT_LE(size_t{item.first_tid} + item.tid_count, parsed.tids.size());
      }
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, 20000);
}

TEST_F(IndexScanTest, AnyChangedHeapBytesGiveAVersionOrAnError) {
  const std::vector<std::byte> heap = Fixture("heap");
  TransactionLog transactions(std::nullopt, folder_.path() + "/heap", task_);
  std::mt19937 random(1);
  int visible = 0;
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::vector<std::byte> page(heap.begin(), heap.begin() + kBlockSize);
    for (int n = 0; n < 200; ++n) {
      page[random() % (n < 8 ? 200 : kBlockSize)] = static_cast<std::byte>(random());
    }
    for (uint16_t root = 1; root <= 40; ++root) {
      try {
        VerifyHeapPage(PageBytes(page), {"heap", 0}, false);
        const ChainVerdict verdict = JudgeChain(PageBytes(page), {"heap", 0}, root, transactions);
        ASSERT_LE(verdict.visible, DataPageHeader(PageBytes(page)).line_pointers());
        visible += verdict.visible != 0 ? 1 : 0;
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(visible, 0);
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace walahead
