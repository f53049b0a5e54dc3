// CSV with a header, and a row for each block reference.
#include <algorithm>

#include "wal/text/formats.h"
#include "wal/text/lines.h"
#include "wal/text/values.h"

namespace walahead::text {
namespace {

// A space comes last, so that "will init" stays one column where there is another separator.
constexpr std::string_view kSeparators = ",;\t| ";
constexpr size_t kMaxColumns = 1024;

// Without their quotes. False if a quoted value goes on in the next line.
bool Split(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  if (separator == ' ') line = Trim(line);
  for (size_t at = 0; at <= line.size(); ++at) {
    if (cells.size() == kMaxColumns) return true;
    at = std::min(line.find_first_not_of(' ', at), line.size());
    size_t begin = at;
    const bool quoted = at < line.size() && line[at] == '"';
    while (at < line.size() && line[at] == '"') {
      at = line.find('"', at + 1);
      if (at++ == line.npos) return false;
    }
    const size_t after_quotes = at;
    at = std::min(line.find(separator, at), line.size());
    const bool only_quoted = quoted && Trim(line.substr(after_quotes, at - after_quotes)).empty();
    const size_t end = only_quoted ? after_quotes - 1 : at;
    if (only_quoted) ++begin;
    cells.push_back(Trim(line.substr(begin, end - begin)));
  }
  return true;
}

bool MeansNoValue(std::string_view cell) {
  if (cell.empty() || (cell[0] >= '0' && cell[0] <= '9')) return cell.empty();
  return cell == "-" || cell == "\\N" || EqualIgnoringCase(cell, "null") ||
         EqualIgnoringCase(cell, "na") || EqualIgnoringCase(cell, "n/a");
}

class Csv final : public Format {
 public:
  Csv(char separator, std::string name, Task& task)
      : separator_(separator), name_(std::move(name)), task_(task) {}

  void Parse(std::string_view line, Drafts& drafts) override {
    if (!unfinished_.empty()) {
      if (unfinished_.size() > kMaxLineBytes) End();
      unfinished_.append("\n").append(line);
      if (std::ranges::count(line, '"') % 2 == 0) return;
      const std::string whole = std::exchange(unfinished_, {});
      if (!Split(whole, separator_, cells_)) throw BadLine{"the quotes do not pair up"};
      return ParseCells(drafts);
    }
    if (!columns_.empty() && IsBlankOrComment(Trim(line))) return;
    if (Split(line, separator_, cells_)) return ParseCells(drafts);
    unfinished_ = line;
  }

  void End() override {
    if (unfinished_.empty()) return;
    throw BadLine{Concat("the quote in the row ", Quoted(unfinished_), " is never closed")};
  }

 private:
  void ParseHeader() {
    std::string unknown;
    for (const std::string_view cell : cells_) {
      const std::optional<Field> field = FindField(cell);
      if (field && std::ranges::find(columns_, field) != columns_.end()) {
        throw BadLine{Concat("the column ", Quoted(cell), " repeats an earlier one")};
      }
      if (!field && !cell.empty()) unknown += Concat(unknown.empty() ? "" : ", ", Quoted(cell));
      columns_.push_back(field);
      header_.emplace_back(cell);
    }
    if (!unknown.empty()) task_.Warn(Concat(name_, ": ignoring unknown columns: ", unknown, "."));
  }

  void ParseCells(Drafts& drafts) {
    if (columns_.empty()) return ParseHeader();
    // Files that were joined repeat their header.
    if (std::ranges::equal(cells_, header_)) return;
    Row row;
    bool blank = true;
    for (size_t i = 0; i < cells_.size(); ++i) {
      if (MeansNoValue(cells_[i])) continue;
      if (i >= columns_.size()) {
        throw BadLine{Concat("there are more values than the header's ", columns_.size(),
                             " columns, beginning with ", Quoted(cells_[i]))};
      }
      if (!columns_[i]) continue;
      row.values[*columns_[i]] = cells_[i];
      blank = false;
    }
    if (blank) return;
    if (!row.values[kBlock].empty()) RequireRelation(row);
    row.AddBlockTo(row.ToRecord(drafts));
  }

  // A default is right for a column that is absent. For a gap in one, it would name another file.
  void RequireRelation(const Row& row) const {
    if (row.values[kRelation].find('/') != std::string_view::npos) return;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const std::optional<Field> field = columns_[i];
      if (field >= kTablespace && field <= kRelation && row.values[*field].empty()) {
        throw BadLine{Concat("there is a block, but no value for ", Quoted(header_[i]))};
      }
    }
  }

  const char separator_;
  const std::string name_;
  Task& task_;
  std::vector<std::optional<Field>> columns_;
  std::vector<std::string> header_;
  std::vector<std::string_view> cells_;
  std::string unfinished_;
};

}  // namespace

std::unique_ptr<Format> RecognizeCsv(std::string_view line, const std::string& name, Task& task) {
  std::vector<std::string_view> cells;
  char best = 0;
  size_t most_known = 0;
  for (const char separator : kSeparators) {
    if (!Split(line, separator, cells)) continue;
    size_t known = 0;
    bool locates = false;
    for (const std::string_view cell : cells) {
      const std::optional<Field> field = FindField(cell);
      known += field ? 1 : 0;
      locates |= field == kBlock || field == kLsn;
    }
    // A sentence that mentions a block is a title, not a header.
    if (!locates || known <= most_known || (separator == ' ' && known < cells.size())) continue;
    best = separator;
    most_known = known;
  }
  return most_known > 0 ? std::make_unique<Csv>(best, name, task) : nullptr;
}

}  // namespace walahead::text
