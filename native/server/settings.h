// A server's settings, from its files: one that is recovering mostly cannot be asked.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/config_file.h"

namespace walahead {

// Where else a cluster's postgresql.conf may be. Nothing in a data directory leads there until its
// server has been started.
struct ConfigPlaces {
  // The file to use, whatever the data directory says.
  std::optional<std::string> file;
  // One of these counts if its data_directory is the cluster's.
  std::vector<std::string> candidates;
  // Debian and Ubuntu keep each cluster's in <version>/<name> under this.
  std::string debian_root = "/etc/postgresql";
  // What `recover` is about to add to postgresql.auto.conf, along with a recovery.signal.
  std::vector<std::pair<std::string, std::string>> planned;
  // The lines of that file, counted from 1, that it has added and that are to be left out.
  std::vector<uint32_t> own_lines;
};

// In the server's own order: postgresql.conf with its includes, postgresql.auto.conf, and the
// command line of its last start. Throws kNotFound if there is no postgresql.conf.
Settings ReadSettings(const std::string& pgdata, const ConfigPlaces& places = {});

struct LastStart {
  // Both from postmaster.opts, and empty without one. `options` leave out -D.
  std::string program;
  std::vector<std::string> options;
  std::string config_file;
};

// Throws as ReadSettings does.
LastStart ReadLastStart(const std::string& pgdata, const ConfigPlaces& places);

// Those of postgresql.auto.conf alone, where backup tools put what a restore needs, and the
// planned.
void AddAutomaticSettings(const std::string& pgdata, const ConfigPlaces& places,
                          Settings& settings);

// The data_directory of a postgresql.conf. Empty if it has none, or cannot be read.
std::string DataDirectoryIn(const std::string& config_file);

}  // namespace walahead
