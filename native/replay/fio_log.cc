#include "replay/fio_log.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "inspect/output_file.h"

namespace walahead {
namespace {

// Enough that no layer takes two reads for neighbours, and little enough that a huge table,
// sparsely read, needs no huge file.
constexpr BlockNumber kMaxGapBlocks = 8;
constexpr uint64_t kMebibyte = uint64_t{1} << 20;

PageId StartOf(const Extent& extent) { return {extent.file, extent.first}; }

// Where the blocks that are read lie in the one file.
class Layout {
 public:
  explicit Layout(std::vector<Extent> reads) {
    std::ranges::sort(reads, {}, StartOf);
    PageId end;
    for (const Extent& read : reads) {
      if (stretches_.empty() || read.file != end.file ||
          read.first > uint64_t{end.block} + kMaxGapBlocks) {
        if (!stretches_.empty()) blocks_ += kMaxGapBlocks;
        end = StartOf(read);
        stretches_.push_back({end, blocks_});
      }
      if (read.end() <= end.block) continue;
      blocks_ += read.end() - end.block;
      end.block = read.end();
    }
  }

  uint64_t bytes() const { return blocks_ * kBlockSize; }

  uint64_t OffsetOf(const Extent& read) const {
    const Stretch& stretch =
        *std::prev(std::ranges::upper_bound(stretches_, StartOf(read), {}, &Stretch::start));
    return (stretch.place + read.first - stretch.start.block) * kBlockSize;
  }

 private:
  struct Stretch {
    PageId start;
    uint64_t place;
  };

  std::vector<Stretch> stretches_;
  uint64_t blocks_ = 0;
};

std::vector<Extent> ReadsOf(const Analysis& analysis, const Scenario& scenario, Task& task) {
  const Survey& survey = analysis.survey();
  std::vector<Extent> reads;
  ModelledServer server(scenario,
                        {survey.info(),
                         survey.files(),
                         survey.Sizes(scenario.size_guess),
                         {.on_read = [&](Extent read) { reads.push_back(read); }},
                         [&] { return analysis.OpenWal(); }},
                        task);
  ForEachBatch(*analysis.OpenWal(), task, "modelling recovery",
               [&](const BatchPtr& batch) { server.Feed(batch); });
  server.FinishRedo();
  survey.RequireAllRead(server.progress().records, server.progress().lsn);
  return reads;
}

}  // namespace

FioLogResult WriteFioLog(const Analysis& analysis, const Scenario& scenario,
                         const std::string& output, Task& task) {
  const OutputFile log({output, OutputKind::kFioLog, analysis.survey().same_range().inputs()});
  const std::vector<Extent> reads = ReadsOf(analysis, scenario, task);
  if (reads.empty()) {
    throw Error(ErrorCode::kNotFound, "the policy ", scenario.policy,
                Spelled(" reads nothing for this WAL, and fio refuses an empty log. Choose another "
                        "--policy or range."));
  }
  const Layout layout(reads);
  FioLogResult result{.data_bytes = AlignUp(layout.bytes(), kMebibyte)};
  result.data_file = Concat("walahead-", result.data_bytes / kMebibyte, "M.data");

  const std::string& name = result.data_file;
  std::string text = Concat("fio version 2 iolog\n", name, " add\n", name, " open\n");
  const auto flush = [&] {
    log.file().WriteAt(result.bytes, std::as_bytes(std::span(text)));
    result.bytes += text.size();
    text.clear();
    task.Advance(result.reads.reads);
  };
  task.Begin("writing the log", reads.size());
  for (const Extent& read : reads) {
    text += Concat(name, " read ", layout.OffsetOf(read), " ", read.count * kBlockSize, "\n");
    result.reads += {1, read.count};
    if (text.size() >= kMebibyte) flush();
  }
  text += name + " close\n";
  flush();
  log.Commit(task);
  return result;
}

}  // namespace walahead
