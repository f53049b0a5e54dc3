// What several bindings take or give of a server; see lib/core/bindings/server.ts.
#pragma once

#include "addon/convert.h"
#include "server/obstacles.h"

namespace walahead::addon {

inline ConfigPlaces ToConfigPlaces(const Fields& fields) {
  ConfigPlaces places;
  fields.Read("file", places.file);
  fields.Read("candidates", places.candidates);
  fields.Read("debianRoot", places.debian_root);
  fields.Read("ownLines", places.own_lines);
  using Pairs = std::optional<std::vector<std::vector<std::string>>>;
  for (const auto& pair : fields.Get<Pairs>("planned").value_or(Pairs::value_type()))
    places.planned.emplace_back(pair.at(0), pair.at(1));
  return places;
}

inline DataDirectory ToCluster(const Fields& fields) {
  return DataDirectory(fields.Get<std::string>("pgdata"),
                       fields.Get<std::optional<int>>("assumeVersion"));
}

inline ObstacleQuery ToObstacleQuery(const Fields& fields) {
  ObstacleQuery query{ToConfigPlaces(fields)};
  fields.Read("seesArchive", query.sees_archive);
  return query;
}

Napi::Value ControlToJs(Napi::Env env, const ControlFile& control, Lsn redo);
Napi::Value RecoverySettingsToJs(Napi::Env env, const RecoverySettings& recovery);
Napi::Value ObstacleToJs(Napi::Env env, const Obstacle& obstacle);

}  // namespace walahead::addon
