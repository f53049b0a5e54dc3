#include "server/restore_setting.h"

#include "fetch/restore_command.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

// A command's one argument, as the shell reads it, except that nothing is expanded.
struct ShellWord {
  std::string text;
  // Where the first $ or backtick stands that the shell would expand.
  size_t expansion = std::string::npos;
  // Between double quotes, it has \$, \` or \\.
  bool has_escapes = false;
  // Of what it was read from.
  size_t length = 0;
};

ShellWord ReadShellWord(std::string_view source) {
  ShellWord word;
  char quote = 0;
  for (size_t& at = word.length; at < source.size(); ++at) {
    const char c = source[at];
    const std::string_view next = source.substr(at + 1, 1);
    if (quote == 0 && std::string_view(" \t\n;&|<>)").find(c) != source.npos) break;
    if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = quote == 0 ? c : '\0';
    } else if (c == '\\' && quote != '\'' && !next.empty() &&
               (quote == 0 || next.find_first_of("$`\\\"") == 0)) {
      word.has_escapes |= quote == '"' && next != "\"";
      word.text += source[++at];
    } else {
      if (quote != '\'' && (c == '$' || c == '`'))
        word.expansion = std::min(word.expansion, word.text.size());
      word.text += c;
    }
  }
  return word;
}

// What follows the first argument that is `placeholder`, quoted or not.
size_t AfterArgument(std::string_view setting, std::string_view placeholder, size_t from) {
  while ((from = setting.find_first_not_of(" \t", setting.find_first_of(" \t", from))) !=
         setting.npos) {
    const ShellWord word = ReadShellWord(setting.substr(from));
    if (word.text.ends_with(placeholder)) return from + word.length;
  }
  return setting.npos;
}

size_t StartOfWordAt(std::string_view setting, size_t position) {
  for (size_t start = 0;;) {
    const size_t end = start + ReadShellWord(setting.substr(start)).length;
    if (end > position) return start;
    start = end + 1;
  }
}

std::string InSingleQuotes(std::string_view text) {
  return Concat("'", Replaced(text, "'", "'\\''"), "'");
}

// Where the % signs were not doubled, the text is the command already.
bool HasDoubledSigns(const std::string& text) {
  return Replaced(text, "%%", "").find("%f") == text.npos;
}

}  // namespace

std::string WordForRestoreCommand(std::string_view text) {
  if (!text.empty() && MeansNothingToShell(text)) return std::string(text);
  const std::string doubled = Replaced(text, "%", "%%");
  if (text.find_first_of("\"$`\\") == text.npos) return Concat("\"", doubled, "\"");
  return InSingleQuotes(doubled);
}

std::string WrapRestoreCommand(std::string_view command, std::string_view program) {
  return Concat(program, " %f %p ", WordForRestoreCommand(command));
}

std::string WrappedCommand::Unwrapped() const {
  const size_t last = prefix.find_last_not_of(" \t");
  if (last == prefix.npos) return command;
  // After another command, it runs in the shell that has that one's variables.
  const bool is_own_command = std::string_view(";&\n").find(prefix[last]) != prefix.npos;
  return Concat(prefix, is_own_command ? "eval " : "sh -c ", InSingleQuotes(command));
}

std::optional<WrappedCommand> WrappedCommand::In(std::string_view setting) {
  const size_t program = setting.find("walahead-restore");
  const size_t name_end = AfterArgument(setting, "%f", program);
  const size_t begin = setting.find_first_not_of(" \t", AfterArgument(setting, "%p", name_end));
  if (begin == setting.npos) return std::nullopt;
  const std::string_view source = setting.substr(begin);
  const ShellWord word = ReadShellWord(source);

  // Quotes that belong to the command end the shell's word early, so the last one closes it.
  const std::string_view rest = source.substr(word.length);
  const bool ends_early = rest.find('"') != rest.npos &&
                          rest.find_first_not_of(" \t12") != rest.find_first_of(";&|<>)");
  const size_t closing = source.substr(0, ends_early ? source.npos : word.length).rfind('"');
  const bool is_quoted = source.starts_with('"') && closing > 0;
  const std::string written =
      is_quoted ? Replaced(source.substr(1, closing - 1), "\\\"", "\"") : word.text;

  const bool doubled = HasDoubledSigns(word.text);
  const auto as_setting = [doubled](const std::string& text) {
    return doubled ? Replaced(text, "%%", "%") : text;
  };
  // Whoever has left a $ or a quote as it was has not written for the outer shell; unless the line
  // has other commands before ours, which may set that variable.
  const std::string prefix(setting.substr(0, StartOfWordAt(setting, program)));
  const bool expands = is_quoted && word.expansion != source.npos;
  const bool may_be_meant = expands && doubled && prefix.find_first_of(";&\n") != prefix.npos;
  const bool is_verbatim = (expands && !may_be_meant) || (is_quoted && ends_early);
  WrappedCommand wrapped{
      .program = std::string(setting.substr(0, setting.find_last_of(" \t", name_end - 1))),
      .prefix = prefix,
      .command = as_setting(is_verbatim ? written : word.text),
      .arrives_whole = doubled && !is_verbatim,
      .intact = word.text.substr(0, std::min(word.expansion, word.text.find('%')))};
  if ((is_quoted && word.has_escapes) || may_be_meant)
    wrapped.other_reading = as_setting(is_verbatim ? word.text : written);
  return wrapped;
}

}  // namespace walahead
