#include "wal/text/text_source.h"

#include <algorithm>
#include <array>

#include "wal/operations.h"
#include "wal/rmgr.h"
#include "wal/text/formats.h"
#include "wal/text/lines.h"

namespace walahead {
namespace text {

void Versions::NarrowByOperation(std::string_view rmgr, std::string_view operation) {
  const std::optional<uint8_t> id = FindRmgr(rmgr);
  const auto first = id ? FindOperation(oldest, *id, operation) : std::nullopt;
  if (!first) return;
  const auto last = FindOperation(newest, *id, operation);
  // A name with two meanings tells nothing.
  if (first->info == last->info && operation != "FREEZE_PAGE") Narrow(first->since, first->until);
}

namespace {

// A title, a command line or remarks may come before the first record or the header.
constexpr int kMaxPreambleLines = 20;
// How far to look for lines that tell the version.
constexpr uint64_t kClueBytes = uint64_t{8} << 20;
constexpr size_t kLinesPerBatch = 8192;
constexpr uint64_t kBytesPerBatch = uint64_t{1} << 20;

Error LineError(const std::string& name, uint64_t number, const BadLine& bad) {
  return Error(ErrorCode::kBadInput, name, ", line ", number - bad.lines_back, ": ", bad.what,
               ". Correct or remove that line.");
}

class TextParser final : public RecordParser {
 public:
  TextParser(const ByteInput& input, std::unique_ptr<Format> format, uint64_t first_line,
             int version)
      : name_(input.name), lines_(input), format_(std::move(format)), drafts_(version) {
    while (lines_.number() + 1 < first_line && lines_.Next()) {
    }
  }

  bool Fill(RecordBatch& batch) override {
    drafts_.set_batch(batch);
    const uint64_t limit = lines_.bytes_read() + kBytesPerBatch;
    bool ended = false;
    try {
      for (size_t i = 0; i < kLinesPerBatch && lines_.bytes_read() < limit; ++i) {
        const std::optional<std::string_view> line = lines_.Next();
        ended = !line;
        if (ended) {
          format_->End();
          drafts_.Finish();
          return false;
        }
        format_->Parse(*line, drafts_);
      }
    } catch (const BadLine& bad) {
      throw LineError(name_, lines_.number() + (ended && bad.lines_back > 0 ? 1 : 0), bad);
    }
    return true;
  }

 private:
  const std::string name_;
  LineReader lines_;
  const std::unique_ptr<Format> format_;
  Drafts drafts_;
};

// Leaves `line` at the one that was recognised.
std::unique_ptr<Format> Recognize(LineReader& lines, std::string_view& line,
                                  const std::string& name, Task& task) {
  for (int tried = 0; tried < kMaxPreambleLines;) {
    task.ThrowIfCancelled();
    const std::optional<std::string_view> next = lines.Next();
    if (!next) break;
    line = Trim(*next);
    if (IsBlankOrComment(line)) continue;
    ++tried;
    if (auto format = RecognizeWaldump(line)) return format;
    if (auto format = RecognizeDumpText(line)) return format;
    if (auto format = RecognizeJson(line, name, task)) return format;
    if (auto format = RecognizeCsv(line, name, task)) return format;
  }
  throw Error(ErrorCode::kBadInput, name,
              " is not WAL: it is text, but not the output of dump or pg_waldump, JSON Lines, or "
              "CSV whose header has a \"block\" or \"lsn\" column. Give one of those, a data "
              "directory, a folder of WAL, segment files or a trace.");
}

int GuessVersion(const Format& format, LineReader& lines, std::string_view first) {
  Versions versions;
  if (!format.has_clues()) return versions.newest;
  for (std::optional line = first;
       line && versions.oldest < versions.newest && lines.bytes_read() < kClueBytes;
       line = lines.Next()) {
    format.FindClues(*line, versions);
  }
  return versions.newest;
}

}  // namespace
}  // namespace text

bool IsText(const ByteInput& input) {
  std::array<unsigned char, 256> bytes{};
  const auto head = std::span(bytes).first(input.read(0, std::as_writable_bytes(std::span(bytes))));
  const bool utf16 = std::min(bytes[0], bytes[1]) == 0xFE && std::max(bytes[0], bytes[1]) == 0xFF;
  return utf16 || (!head.empty() && std::ranges::none_of(head, [](auto c) { return c < '\t'; }));
}

std::unique_ptr<RecordSource> OpenText(const ByteInput& input, const SourceOptions& options,
                                       Task& task) {
  text::LineReader lines(input);
  SourceInfo info;
  std::unique_ptr<text::Format> format;
  uint64_t first_line = 0;
  try {
    std::string_view line;
    format = text::Recognize(lines, line, input.name, task);
    first_line = lines.number();
    info.version =
        options.assume_version ? *options.assume_version : text::GuessVersion(*format, lines, line);
  } catch (const text::BadLine& bad) {
    throw text::LineError(input.name, lines.number(), bad);
  }
  if (const std::string caveat = format->Caveat(info.version); !caveat.empty()) {
    task.Warn(Concat(input.name, ": ", caveat));
  }
  return MakeParsedSource(
      std::make_unique<text::TextParser>(input, std::move(format), first_line, info.version),
      input.name, info, options, task);
}

}  // namespace walahead
