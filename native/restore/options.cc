#include "restore/options.h"

#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

#include "base/error.h"

namespace walahead::restore {

const std::string_view kHelp = R"(Usage: walahead-restore [options] %f %p "COMMAND"

A restore_command that keeps WAL fetched ahead of the server, and reads the data
pages that the WAL will need. COMMAND is your old setting, with each % doubled.

Options:
  --jobs <n>          the most fetches at once (default: 32)
  --max-spool <size>  the most WAL to hold ahead of the server (default: 1GB)
  --spool <dir>       hold it under this folder (default: in pg_wal)
  --no-warm           do not read data pages ahead
  --verbose           also log how each file was obtained, and why

Example, in postgresql.conf:
  restore_command = 'walahead-restore %f %p "aws s3 cp s3://wal/%%f %%p"'
)";

namespace {

constexpr unsigned kDefaultJobs = 32;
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

// Such a tool expects to be asked for one segment after another, as the server does. Asked for many
// at once, its calls fight over its queue.
bool FetchesAheadItself(const std::string& command) {
  const auto has = [&](const char* text) { return command.find(text) != std::string::npos; };
  return has(" --archive-async") ||
         (has("barman-wal-restore") && (has(" --parallel") || has(" -p")));
}

}  // namespace

uint64_t Options::Fingerprint() const {
  return std::hash<std::string>()(
      Concat(jobs, " ", max_spool_bytes.value_or(0), " ", warm, verbose, spool, "\n", command));
}

Options ParseOptions(std::span<const std::string> arguments) {
  Options options;
  std::optional<unsigned> jobs;
  std::vector<std::string> positional;
  for (auto next = arguments.begin(); next != arguments.end();) {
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
      jobs = ParseJobs(value());
    } else if (flag == "--max-spool") {
      options.max_spool_bytes = ParseSize(value());
    } else if (flag == "--spool") {
      options.spool = value();
    } else if (argument == "--no-warm") {
      options.warm = false;
    } else if (argument == "--verbose") {
      options.verbose = true;
    } else {
      throw Usage(flag, " is not an option here",
                  positional.size() > 2 ? "; put the whole command in double quotes" : "");
    }
  }
  if (positional.size() != 3) {
    throw Usage("it takes three arguments, %f %p \"COMMAND\", and was given ", positional.size(),
                positional.size() > 3 ? "; put the whole command in double quotes" : "");
  }
  options.name = positional[0];
  options.path = positional[1];
  options.command = positional[2];
  options.jobs = jobs.value_or(FetchesAheadItself(options.command) ? 1 : kDefaultJobs);
  return options;
}

}  // namespace walahead::restore
