// What lib/core/bindings/sql.ts declares.
#include "addon/runtime.h"
#include "server/connection.h"

namespace walahead::addon {
namespace {

Napi::Value SqlValueToJs(Napi::Env env, const std::optional<std::string>& text, Oid type) {
  constexpr Oid kBool = 16, kInt2 = 21, kInt4 = 23, kOid = 26, kFloat8 = 701;
  if (text && type == kBool) return ToJs(env, text == "t");
  const bool is_number = type == kInt2 || type == kInt4 || type == kOid || type == kFloat8;
  return text && is_number ? ToJs(env, text).ToNumber() : ToJs(env, text);
}

Napi::Value QueryResultToJs(Napi::Env env, const QueryResult& result) {
  return ToJsArray(env, result.rows, [&result](Napi::Env env, const QueryResult::Row& row) {
    JsObject object(env);
    for (size_t i = 0; i < row.size(); ++i)
      object.Set(result.columns[i].name.c_str(), SqlValueToJs(env, row[i], result.columns[i].type));
    return object;
  });
}

WALAHEAD_BINDING(connect) {
  const Fields fields(info[0]);
  const auto work = [dsn = fields.Get<std::optional<std::string>>("dsn"),
                     pgdata = fields.Get<std::optional<std::string>>("pgdata")](Task& task) {
    return std::make_shared<Connection>(dsn, pgdata.value_or(""), task);
  };
  return StartJob(info.Env(), work, [](Napi::Env env, std::shared_ptr<Connection>& connection) {
    return MakeHandle(env, std::move(connection));
  });
}

WALAHEAD_BINDING(query) {
  auto work = [connection = FromHandle<Connection>(info[0]),
               sql = FromJs<std::string>(info[1], "sql"),
               values = FromJs<std::vector<std::string>>(info[2], "values"),
               seconds = FromJs<std::optional<double>>(info[3], "timeoutSeconds")](Task& task) {
    return connection->Query(sql, values, seconds.value_or(Connection::kNoTimeout), task);
  };
  return StartJob(info.Env(), std::move(work), QueryResultToJs);
}

WALAHEAD_BINDING(faultInDsn) {
  return ToJs(info.Env(), FaultInDsn(FromJs<std::string>(info[0], "dsn")));
}

}  // namespace
}  // namespace walahead::addon
