#include "server/settings.h"

#include <filesystem>

#include "walahead/base/error.h"
#include "walahead/base/file.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

struct CommandLine {
  Settings settings;
  // What -D named, which may hold only the configuration.
  std::string folder;
  std::string program;
  // All but that.
  std::vector<std::string> options;
};

// postmaster.opts has the program, and then each argument in double quotes, with nothing escaped.
std::vector<std::string> ArgumentsIn(const std::string& line) {
  std::vector<std::string> arguments;
  for (size_t at = line.find(" \""); at != line.npos;) {
    const size_t next = line.find("\" \"", at + 2);
    arguments.push_back(line.substr(at + 2, std::min(next, line.rfind('"')) - at - 2));
    at = next == line.npos ? next : next + 1;
  }
  return arguments;
}

CommandLine LastCommandLine(const std::string& pgdata) {
  const std::string path = pgdata + "/postmaster.opts";
  const std::string line = ReadSmallFile(path).value_or("");
  const std::vector<std::string> arguments = ArgumentsIn(line);
  CommandLine command_line{.program = line.substr(0, std::min(line.find(" \""), line.find('\n')))};
  for (auto next = arguments.begin(); next != arguments.end(); ++next) {
    const std::string flag = next->substr(0, 2);
    if (flag != "-D") command_line.options.push_back(*next);
    if (flag == "-F") command_line.settings["fsync"] = {"off", path};
    if (flag != "-c" && flag != "--" && flag != "-D" && flag != "-B" && flag != "-N") continue;
    const bool is_apart = *next == flag && next + 1 != arguments.end();
    const std::string text = is_apart ? *++next : next->substr(2);
    if (is_apart && flag != "-D") command_line.options.push_back(text);
    if (flag == "-D") {
      command_line.folder = text;
    } else if (flag == "-B" || flag == "-N") {
      command_line.settings[flag == "-B" ? "shared_buffers" : "max_connections"] = {text, path};
    } else if (const size_t equals = text.find('='); equals != text.npos) {
      const std::string name = Replaced(LowerCase(text.substr(0, equals)), "-", "_");
      command_line.settings[name] = {text.substr(equals + 1), path};
    }
  }
  return command_line;
}

std::string FindConfigFile(const std::string& pgdata, const CommandLine& command_line,
                           const ConfigPlaces& places) {
  std::error_code ignored;
  for (const std::string& path :
       {ValueOf(command_line.settings, "config_file"), pgdata + "/postgresql.conf",
        command_line.folder.empty() ? "" : command_line.folder + "/postgresql.conf"}) {
    if (fs::exists(path, ignored)) return path;
  }
  std::vector<std::string> candidates = places.candidates;
  for (const std::string& version : NamesIn(places.debian_root)) {
    const std::string folder = Concat(places.debian_root, "/", version);
    for (const std::string& name : NamesIn(folder))
      candidates.push_back(Concat(folder, "/", name, "/postgresql.conf"));
  }
  for (const std::string& path : candidates) {
    if (fs::equivalent(DataDirectoryIn(path), pgdata, ignored)) return path;
  }
  throw Error(ErrorCode::kNotFound, "the postgresql.conf of ", pgdata,
              " is neither there nor under ", places.debian_root,
              Spelled(". Name it with --config-file."));
}

}  // namespace

Settings ReadSettings(const std::string& pgdata, const ConfigPlaces& places) {
  CommandLine command_line = LastCommandLine(pgdata);
  Settings files;
  ReadConfigFile(places.file ? *places.file : FindConfigFile(pgdata, command_line, places), files);
  AddAutomaticSettings(pgdata, places, files);
  // A merge keeps what is there.
  command_line.settings.merge(files);
  return std::move(command_line.settings);
}

LastStart ReadLastStart(const std::string& pgdata, const ConfigPlaces& places) {
  const CommandLine command_line = LastCommandLine(pgdata);
  return {command_line.program, command_line.options, FindConfigFile(pgdata, command_line, places)};
}

void AddAutomaticSettings(const std::string& pgdata, const ConfigPlaces& places,
                          Settings& settings) {
  if (const std::string path = pgdata + "/postgresql.auto.conf"; File::OpenIfExists(path))
    ReadConfigFile(path, settings, places.own_lines);
  for (const auto& [name, value] : places.planned) {
    settings[name] = {value, "walahead's command line",
                      value.empty() ? UINT64_MAX - 1 : UINT64_MAX};
  }
}

std::string DataDirectoryIn(const std::string& config_file) {
  Settings settings;
  try {
    ReadConfigFile(config_file, settings);
  } catch (const Error&) {
    return "";
  }
  return ValueOf(settings, "data_directory");
}

}  // namespace walahead
