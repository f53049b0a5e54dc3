#include "restore/options.h"

#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

#include "walahead/base/error.h"

namespace walahead::restore {

const std::string_view kHelp = R"(Usage: walahead-restore [options] %f %p "COMMAND"

A restore_command that never lets a restore open short of the archive's end, and
keeps WAL fetched ahead of the server. COMMAND is your old setting, with each %
doubled; --print-line writes that for you.

Options:
  --jobs <n>              the most fetches at once (default: 32)
  --max-wait <time>       how long to wait for an archive that fails (default: 10min)
  --max-spool <size>      the most WAL to hold ahead of the server (default: 1GB)
  --spool <dir>           hold it under this folder (default: in pg_wal)
  --no-warm               do not read data pages ahead
  --verbose               also log how each file was obtained
  --print-line <command>  only print the setting for this command, or this data directory's
  --other-reading         with --print-line: read quoting that has two meanings in the other way

Example, in postgresql.conf:
  restore_command = 'walahead-restore %f %p "aws s3 cp s3://wal/%%f %%p"'
)";

namespace {

constexpr unsigned kMaxJobs = 256;

template <typename... Parts>
Error Usage(const Parts&... complaint) {
  return Error(ErrorCode::kBadInput, complaint...,
               ". Correct restore_command; walahead-restore --help has an example.");
}

unsigned ParseJobs(const std::string& text) {
  const unsigned jobs = ParseInteger<unsigned>(text).value_or(0);
  if (jobs >= 1 && jobs <= kMaxJobs) return jobs;
  throw Usage("--jobs must be a whole number from 1 to ", kMaxJobs, ", not '", text, "'");
}

uint64_t ParseSize(const std::string& text) {
  constexpr std::string_view kPrefixes[] = {"", "k", "M", "G", "T"};
  char* after_number = nullptr;
  double bytes = std::strtod(text.c_str(), &after_number);
  const std::string_view unit = after_number + std::strspn(after_number, " ");
  for (const std::string_view prefix : kPrefixes) {
    const bool matches = unit.empty() || EqualIgnoringCase(unit, Concat(prefix, "B")) ||
                         EqualIgnoringCase(unit, Concat(prefix, "iB"));
    if (matches && bytes >= 0x1p20 && bytes <= 0x1p50) return static_cast<uint64_t>(bytes);
    if (matches) break;
    bytes *= 1024;
  }
  throw Usage("--max-spool must be a size from 1MB to 1024TB (units: B, kB, MB, GB, TB), not '",
              text, "'");
}

double ParseSeconds(const std::string& text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"ms", 0.001}, {"s", 1}, {"", 1}, {"min", 60}, {"h", 3600}, {"d", 86400}};
  char* after_number = nullptr;
  const double amount = std::strtod(text.c_str(), &after_number);
  for (const auto& [unit, seconds] : kUnits) {
    if (after_number != text.c_str() && amount >= 0 && amount * seconds <= 1e9 &&
        EqualIgnoringCase(after_number + std::strspn(after_number, " "), unit)) {
      return amount * seconds;
    }
  }
  throw Usage("--max-wait must be a time such as 30s, 10min or 2h, not '", text, "'");
}

}  // namespace

uint64_t Options::Fingerprint() const {
  return std::hash<std::string>()(Concat(jobs, " ", max_spool_bytes.value_or(0), " ",
                                         static_cast<int>(max_wait_seconds), " ", warm, verbose,
                                         spool, "\n", command));
}

Options ParseOptions(std::span<const std::string> arguments) {
  Options options;
  std::vector<std::string> positional;
  for (auto next = arguments.begin(); next != arguments.end();) {
    const auto first = next;
    const std::string& argument = *next++;
    const std::string flag = argument.substr(0, argument.find('='));
    const auto value = [&] {
      if (flag != argument) return argument.substr(flag.size() + 1);
      if (next == arguments.end()) throw Usage(flag, " needs a value");
      return *next++;
    };
    if (!argument.starts_with("--")) {
      positional.push_back(argument);
    } else if (flag == "--jobs") {
      options.jobs = ParseJobs(value());
    } else if (flag == "--max-wait") {
      options.max_wait_seconds = ParseSeconds(value());
    } else if (flag == "--max-spool") {
      options.max_spool_bytes = ParseSize(value());
    } else if (flag == "--spool") {
      options.spool = value();
    } else if (argument == "--no-warm") {
      options.warm = false;
    } else if (argument == "--verbose") {
      options.verbose = true;
    } else if (flag == "--print-line") {
      options.print_line = value();
    } else if (argument == "--other-reading") {
      options.other_reading = true;
    } else if (positional.size() > 2) {
      positional.push_back(argument);
    } else {
      throw Usage(flag, " is not an option here");
    }
    if (flag != "--print-line" && flag != "--other-reading")
      options.flags.insert(options.flags.end(), first, next);
  }
  if (options.print_line && positional.empty()) return options;
  if (options.print_line) throw Usage("--print-line takes one argument; put the command in quotes");
  if (positional.size() < 3)
    throw Usage("it takes three arguments, %f %p \"COMMAND\", and was given ", positional.size());
  options.name = positional[0];
  options.path = positional[1];
  options.command = positional[2];
  options.is_split = positional.size() > 3;
  return options;
}

}  // namespace walahead::restore
