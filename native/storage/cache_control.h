// Inspects, empties or fills the page cache for a list of files, and measures the outcome.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "walahead/base/task.h"

namespace walahead {

enum class CacheAction { kStatus, kEvict, kLoad };

struct FileRange {
  std::string path;
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

struct Residency {
  // In the kernel's pages, as fincore counts them.
  uint64_t pages = 0;
  // A last, partial page counts only for the bytes that it holds.
  uint64_t bytes = 0;
  // The cached fraction of each of a few equal parts of the range.
  std::vector<double> map;
};

struct CacheOutcome {
  // Cut to the size of the file.
  FileRange range;
  // Nothing where the kernel will not tell.
  std::optional<Residency> before;
  std::optional<Residency> after;
};

// Returns once the work is complete, not merely requested. A file that has gone is left out, since
// a live server removes files at any time.
std::vector<CacheOutcome> ControlCache(CacheAction action, std::span<const FileRange> ranges,
                                       Task& task);

}  // namespace walahead
