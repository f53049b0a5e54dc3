#include "walahead/replay/replay.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <set>

#include "fixtures.h"
#include "replay/scratch.h"
#include "wal/record_decoder.h"

namespace walahead {
namespace {

// Counts its writes, and silently drops the chosen one.
class LossyStorage final : public FileStorage {
 public:
  using FileStorage::FileStorage;

  void Write(PageId page, const std::byte* frame) override {
    if (lost != writes.size()) FileStorage::Write(page, frame);
    writes.push_back(page);
  }

  std::optional<size_t> lost;
  std::vector<PageId> writes;
};

class DigestTest : public testing::Test {
 protected:
  uint64_t DigestLosing(std::optional<size_t> lost) {
    scratch_.Reset();
    LossyStorage storage(scratch_.paths(), {.writable = true}, survey_.files());
    storage.lost = lost;
    BufferPool pool(storage, 16);
    Redo redo(pool, task_);
    ForEachBatch(*OpenSource(survey_.same_range(), task_), task_, "", [&](const BatchPtr& batch) {
      for (const Record& record : batch->records) redo.Apply(*batch, record);
    });
    pool.Flush();
    writes_ = storage.writes;
    return scratch_.Digest();
  }

  Task task_;
  const Survey survey_{Fixture(18), task_};
  Scratch scratch_{{.parent = std::filesystem::temp_directory_path(), .warm_cache = true},
                   survey_,
                   survey_.Sizes(SizeGuess::kStart),
                   task_};
  std::vector<PageId> writes_;
};

TEST_F(DigestTest, ChangesWhenAPagesLastWriteIsLost) {
  const uint64_t whole = DigestLosing({});
  EXPECT_EQ(DigestLosing({}), whole);
  EXPECT_NE(DigestLosing(writes_.size() - 1), whole);
}

TEST_F(DigestTest, ChangesWhenALostWriteIsReadBackAndWrittenOver) {
  const uint64_t whole = DigestLosing({});
  // The page that is written most often is a map page, which no image replaces.
  const PageId busiest =
      std::ranges::max(writes_, {}, [&](PageId page) { return std::ranges::count(writes_, page); });
  ASSERT_GT(std::ranges::count(writes_, busiest), 2);
  auto write = std::find(writes_.rbegin(), writes_.rend(), busiest);
  write = std::find(write + 1, writes_.rend(), busiest);
  EXPECT_NE(DigestLosing(writes_.rend() - write - 1), whole);
}

// The server cut the hole out between pd_lower and pd_upper, so the restored header must say so.
std::set<Codec> CheckImages(int version, bool expand_ahead) {
  Task task;
  std::set<Codec> codecs;
  ForEachBatch(*OpenSource(Fixture(version), task), task, "", [&](const BatchPtr& batch) {
    if (expand_ahead) ExpandImages(*std::const_pointer_cast<RecordBatch>(batch));
    for (const BlockRef& ref : batch->refs) {
      if (!ref.has(BlockRef::kHasImage)) continue;
      std::vector<std::byte> page(kBlockSize, std::byte{0xFF});
      ASSERT_TRUE(RestoreImage(*batch, ref, page.data()));
      if (ref.hole_length == 0) continue;
      codecs.insert(ref.image_codec);
      EXPECT_EQ(Load<uint16_t>(&page[12]), ref.hole_offset);
      EXPECT_EQ(Load<uint16_t>(&page[14]), ref.hole_offset + ref.hole_length);
      EXPECT_EQ(Load<uint16_t>(&page[18]), 0x2004);
      EXPECT_EQ(std::count(&page[ref.hole_offset], &page[ref.hole_offset] + ref.hole_length,
                           std::byte{0}),
                ref.hole_length);
    }
  });
  return codecs;
}

TEST(Images, OfEveryVersionAndCodecRestoreToRealPages) {
  for (int version = kOldestVersion; version <= kNewestVersion; ++version) {
    std::set<Codec> expected = {Codec::kNone, Codec::kPglz};
    // The other fixtures come from builds without these.
    if (version == 17 || version == 18) expected.insert({Codec::kLz4, Codec::kZstd});
    EXPECT_EQ(CheckImages(version, false), expected) << version;
    EXPECT_EQ(CheckImages(version, true), expected) << version;
  }
}

TEST(Reader, ResumesWhenMoreWalArrives) {
  namespace fs = std::filesystem;
  Task task;
  const Survey whole(Fixture(18), task);
  const TemporaryFolder folder(fs::temp_directory_path(), "walahead-test-");
  const std::set<fs::path> segments(fs::directory_iterator(Fixture(18).paths[0]), {});
  std::unique_ptr<RecordSource> source;
  uint64_t records = 0;
  for (const fs::path& segment : segments) {
    fs::copy(segment, folder.path());
    if (source) {
      EXPECT_EQ(source->end().reason, EndReason::kNoSegment);
      source->Resume();
    } else {
      source = OpenSource({.paths = {folder.path()}, .threads = 2, .tail = true}, task);
    }
    while (const BatchPtr batch = source->Next()) records += batch->records.size();
  }
  EXPECT_EQ(records, whole.records());
  EXPECT_EQ(source->end().lsn, whole.end().lsn);
}

}  // namespace
}  // namespace walahead
