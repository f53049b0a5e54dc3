// Reads what lib/core/bindings/server.ts declares.
#pragma once

#include "addon/convert.h"
#include "server/obstacles.h"

namespace walahead::addon {

inline ConfigPlaces ToConfigPlaces(const Fields& fields) {
  ConfigPlaces places;
  fields.Read("file", places.file);
  fields.Read("candidates", places.candidates);
  fields.Read("debianRoot", places.debian_root);
  return places;
}

inline DataDirectory ToCluster(const Fields& fields) {
  return DataDirectory(fields.Get<std::string>("pgdata"),
                       fields.Get<std::optional<int>>("assumeVersion"));
}

inline ObstacleQuery ToObstacleQuery(const Fields& fields) {
  ObstacleQuery query{ToConfigPlaces(fields)};
  fields.Read("seesArchive", query.sees_archive);
  fields.Read("position", query.position);
  std::vector<std::string> running;
  fields.Read("running", running);
  for (const std::string& setting : running) {
    const size_t equals = setting.find('=');
    query.running[setting.substr(0, equals)] = {setting.substr(equals + 1), "the server"};
  }
  return query;
}

}  // namespace walahead::addon
