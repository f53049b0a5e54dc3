// The kinds of text that describe WAL. Each Recognize function gives a parser if the file's first
// meaningful line may be `line`, and is then passed that line again.
#pragma once

#include <memory>
#include <string_view>

#include "base/task.h"
#include "wal/source.h"
#include "wal/text/draft.h"

namespace walahead::text {

// The versions that the text can have come from.
struct Versions {
  int oldest = kOldestVersion;
  int newest = kNewestVersion;

  // A clue that contradicts the earlier ones is ignored.
  void Narrow(int since, int until) {
    if (since > newest || until < oldest) return;
    oldest = std::max(oldest, since);
    newest = std::min(newest, until);
  }

  void NarrowByOperation(std::string_view rmgr, std::string_view operation);
};

class Format {
 public:
  Format() = default;
  Format(const Format&) = delete;
  Format& operator=(const Format&) = delete;
  virtual ~Format() = default;

  // Both throw BadLine.
  virtual void Parse(std::string_view line, Drafts& drafts) = 0;
  virtual void End() {}

  // Whether lines can tell their version, and what one of them tells.
  virtual bool has_clues() const { return false; }
  virtual void FindClues(std::string_view /*line*/, Versions& /*versions*/) const {}

  // What the user should know, once, about reading this as `version`.
  virtual std::string Caveat(int /*version*/) const { return {}; }
};

std::unique_ptr<Format> RecognizeDumpText(std::string_view line);
std::unique_ptr<Format> RecognizeWaldump(std::string_view line);
std::unique_ptr<Format> RecognizeCsv(std::string_view line, const std::string& name, Task& task);
std::unique_ptr<Format> RecognizeJson(std::string_view line, const std::string& name, Task& task);

inline bool IsBlankOrComment(std::string_view trimmed) {
  return trimmed.empty() || trimmed.front() == '#' || trimmed.starts_with("//");
}

}  // namespace walahead::text
