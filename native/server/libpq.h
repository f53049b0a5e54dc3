// PostgreSQL's client library, opened on first use. These parts of its binary interface have not
// changed since version 9.
#pragma once

#include <string>

#include "base/shared_library.h"
#include "walahead/base/types.h"

namespace walahead {

struct PGconn;
struct PGresult;
struct PQconninfoOption;

struct Libpq : SharedLibrary {
  static constexpr int kConnectionOk = 0;
  static constexpr int kCommandOk = 1;
  static constexpr int kTuplesOk = 2;
  static constexpr int kSqlState = 'C';
  static constexpr int kPrimaryMessage = 'M';

  using Strings = const char* const*;
  using NoticeProcessor = void (*)(void*, const char*);

  // The system's; or else the one beside the programs of `pgdata`, which may be empty, or beside
  // psql. Throws kMissingPackage if there is none.
  static const Libpq& Load(const std::string& pgdata);

  explicit Libpq(SharedLibrary library) : SharedLibrary(std::move(library)) {}

#define WALAHEAD_LIBPQ(name, ...) std::add_pointer_t<__VA_ARGS__> name = Find<__VA_ARGS__>(#name)
  WALAHEAD_LIBPQ(PQconninfoParse, PQconninfoOption*(const char*, char**));
  WALAHEAD_LIBPQ(PQconninfoFree, void(PQconninfoOption*));
  WALAHEAD_LIBPQ(PQfreemem, void(void*));
  WALAHEAD_LIBPQ(PQconnectdbParams, PGconn*(Strings, Strings, int));
  WALAHEAD_LIBPQ(PQstatus, int(const PGconn*));
  WALAHEAD_LIBPQ(PQerrorMessage, char*(const PGconn*));
  WALAHEAD_LIBPQ(PQsetNoticeProcessor, NoticeProcessor(PGconn*, NoticeProcessor, void*));
  WALAHEAD_LIBPQ(PQsetnonblocking, int(PGconn*, int));
  WALAHEAD_LIBPQ(PQsocket, int(const PGconn*));
  WALAHEAD_LIBPQ(PQfinish, void(PGconn*));
  WALAHEAD_LIBPQ(PQsendQueryParams,
                 int(PGconn*, const char*, int, const Oid*, Strings, const int*, const int*, int));
  WALAHEAD_LIBPQ(PQflush, int(PGconn*));
  WALAHEAD_LIBPQ(PQconsumeInput, int(PGconn*));
  WALAHEAD_LIBPQ(PQisBusy, int(PGconn*));
  WALAHEAD_LIBPQ(PQgetResult, PGresult*(PGconn*));
  WALAHEAD_LIBPQ(PQresultStatus, int(const PGresult*));
  WALAHEAD_LIBPQ(PQresultErrorField, char*(const PGresult*, int));
  WALAHEAD_LIBPQ(PQntuples, int(const PGresult*));
  WALAHEAD_LIBPQ(PQnfields, int(const PGresult*));
  WALAHEAD_LIBPQ(PQfname, char*(const PGresult*, int));
  WALAHEAD_LIBPQ(PQftype, Oid(const PGresult*, int));
  WALAHEAD_LIBPQ(PQgetisnull, int(const PGresult*, int, int));
  WALAHEAD_LIBPQ(PQgetvalue, char*(const PGresult*, int, int));
  WALAHEAD_LIBPQ(PQclear, void(PGresult*));
#undef WALAHEAD_LIBPQ
};

}  // namespace walahead
