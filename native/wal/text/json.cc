// JSON objects, one for each record: on a line each, spread over lines, or in an array. An object
// lists its pages in "blocks", or has the fields of one page itself.
#include <algorithm>
#include <cctype>

#include "wal/text/formats.h"
#include "wal/text/lines.h"
#include "wal/text/values.h"

namespace walahead::text {
namespace {

constexpr int kMaxDepth = 32;
constexpr size_t kMaxUnknownKeys = 8;

// Reads the tokens of one whole object.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  bool Take(char token) {
    if (Peek() != token) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void Expect(char token) {
    if (!Take(token)) Fail(Concat("'", std::string_view(&token, 1), "'"));
  }

  // A string without its quotes, or a bare word or number. Empty for null.
  std::string_view Scalar() {
    if (Take('"')) return String();
    const std::string_view word = rest_.substr(0, rest_.find_first_of(",:{}[]\" \t\n"));
    if (word.empty()) Fail("a value");
    rest_.remove_prefix(word.size());
    return word == "null" ? std::string_view() : word;
  }

  // Calls `item` for each one up to `closer`. A comma may follow the last.
  template <typename Item>
  void Items(char closer, Item item) {
    while (!Take(closer)) {
      item();
      if (!Take(',')) return Expect(closer);
    }
  }

  void SkipValue(int depth = 0) {
    if (depth > kMaxDepth) throw BadLine{"the JSON is nested too deeply"};
    if (Take('[')) return Items(']', [&] { SkipValue(depth + 1); });
    if (!Take('{')) return static_cast<void>(Scalar());
    Items('}', [&] {
      Scalar();
      Expect(':');
      SkipValue(depth + 1);
    });
  }

 private:
  char Peek() {
    while (!rest_.empty() && static_cast<unsigned char>(rest_[0]) <= ' ') rest_.remove_prefix(1);
    return rest_.empty() ? '\0' : rest_[0];
  }

  std::string_view String() {
    size_t length = 0;
    bool escapes = false;
    for (; length < rest_.size() && rest_[length] != '"'; ++length) {
      if (rest_[length] != '\\') continue;
      escapes = true;
      ++length;
    }
    if (length >= rest_.size()) Fail("a closing quote");
    const std::string_view raw = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    if (!escapes) return Trim(raw);
    // Some writers escape the slash in an LSN. No other escape is part of a valid value.
    std::string& plain = *unescaped_.emplace_back(std::make_unique<std::string>());
    for (size_t i = 0; i < raw.size(); ++i) {
      if (!raw.substr(i).starts_with("\\/")) plain += raw[i];
    }
    return plain;
  }

  [[noreturn]] void Fail(std::string_view wanted) const {
    throw BadLine{Concat("invalid JSON: expected ", wanted, " before ", Quoted(rest_))};
  }

  std::string_view rest_;
  std::vector<std::unique_ptr<std::string>> unescaped_;
};

class Json final : public Format {
 public:
  Json(std::string name, Task& task) : name_(std::move(name)), task_(task) {}

  void Parse(std::string_view line, Drafts& drafts) override {
    line = Trim(line);
    if (IsBlankOrComment(line)) return;
    while (!line.empty()) {
      if (depth_ == 0) {
        line.remove_prefix(std::min(line.find_first_not_of("[], \t"), line.size()));
        if (line.empty()) return;
        if (line[0] != '{') throw BadLine{Concat("expected a JSON object, not ", Quoted(line))};
      } else if (line[0] == '{' && !AwaitsValue()) {
        End();
      }
      const size_t length = ScanObject(line);
      object_.append(line.substr(0, length));
      line.remove_prefix(length);
      if (depth_ > 0) {
        if (object_.size() > kMaxLineBytes) End();
        object_ += '\n';
        ++unclosed_lines_;
        return;
      }
      ParseRecord(drafts);
      object_.clear();
      unclosed_lines_ = 0;
    }
  }

  void End() override {
    if (depth_ == 0) return;
    throw BadLine{Concat("invalid JSON: the object ", Quoted(object_), " is not closed"),
                  std::max<uint64_t>(unclosed_lines_, 1)};
  }

 private:
  bool AwaitsValue() const {
    const char last = Trim(object_).back();
    return last == '[' || last == ':' || (last == ',' && depth_ > 1);
  }

  // How much of the line belongs to the current object.
  size_t ScanObject(std::string_view line) {
    bool in_string = false;
    for (size_t i = 0; i < line.size(); ++i) {
      const char c = line[i];
      if (c == '"') {
        in_string = !in_string;
      } else if (in_string) {
        if (c == '\\') ++i;
      } else if (c == '{' || c == '[') {
        ++depth_;
      } else if ((c == '}' || c == ']') && --depth_ == 0) {
        return i + 1;
      }
    }
    if (in_string) throw BadLine{"invalid JSON: a string is not closed"};
    return line.size();
  }

  void Ignore(std::string_view key) {
    if (unknown_.size() == kMaxUnknownKeys || std::ranges::find(unknown_, key) != unknown_.end()) {
      return;
    }
    unknown_.emplace_back(key);
    task_.Warn(Concat(name_, ": ignoring the unknown key ", Quoted(key), "."));
  }

  Row ParseObject(Tokens& tokens, bool is_record) {
    Row row;
    tokens.Expect('{');
    tokens.Items('}', [&] {
      const std::string_view key = tokens.Scalar();
      tokens.Expect(':');
      if (const std::optional<Field> field = FindField(key)) {
        row.values[*field] = tokens.Scalar();
      } else if (!is_record || !EqualIgnoringCase(key, "blocks")) {
        Ignore(key);
        tokens.SkipValue();
      } else if (tokens.Take('[')) {
        tokens.Items(']', [&] { ParseBlock(tokens); });
      } else if (!tokens.Scalar().empty()) {
        throw BadLine{"\"blocks\" must be an array of objects"};
      }
    });
    return row;
  }

  void ParseBlock(Tokens& tokens) {
    const Row block = ParseObject(tokens, false);
    if (block.values[kBlock].empty()) throw BadLine{"an entry in \"blocks\" has no \"block\""};
    // One too many is kept, for the draft to refuse.
    if (blocks_.size() <= kMaxBlockId + 1) blocks_.push_back(block);
  }

  void ParseRecord(Drafts& drafts) {
    Tokens tokens(object_);
    blocks_.clear();
    const Row record = ParseObject(tokens, true);
    if (blocks_.empty() && std::ranges::all_of(record.values, &std::string_view::empty)) {
      throw BadLine{"the object has none of the keys lsn, rmgr, block and blocks"};
    }
    Draft& draft = record.ToRecord(drafts);
    if (blocks_.empty() || !record.values[kBlock].empty()) record.AddBlockTo(draft);
    for (Row& block : blocks_) {
      // What the record says of a relation holds for each of its blocks.
      for (const Field field : {kTablespace, kDatabase, kRelation, kFork}) {
        if (block.values[field].empty()) block.values[field] = record.values[field];
      }
      block.AddBlockTo(draft);
    }
  }

  const std::string name_;
  Task& task_;
  std::string object_;
  int depth_ = 0;
  uint64_t unclosed_lines_ = 0;
  std::vector<Row> blocks_;
  std::vector<std::string> unknown_;
};

}  // namespace

std::unique_ptr<Format> RecognizeJson(std::string_view line, const std::string& name, Task& task) {
  if (Skip(line, "[")) line = Trim(line);
  return line.empty() || line[0] == '{' ? std::make_unique<Json>(name, task) : nullptr;
}

}  // namespace walahead::text
