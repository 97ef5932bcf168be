#include "boundary.h"
#include "ebro/catalog.h"
#include "ebro/text.h"

using namespace ebro;
using namespace ebro::capi;

ebro_error* ebro_cancel_new(ebro_cancel** out) {
  return Guard([&] {
    ebro_cancel*& made = *Needed(out, "out");
    made = new ebro_cancel();
  });
}

void ebro_cancel_request(ebro_cancel* cancel) {
  if (cancel != nullptr) cancel->source.request_stop();
}

void ebro_cancel_free(ebro_cancel* cancel) { delete cancel; }

ebro_error* ebro_connect(const ebro_connect_options* options, ebro_connection** out) {
  return Guard([&] {
    Needed(out, "out");
    const ebro_connect_options given = Read(options);
    EngineOptions engine{
        .threads = static_cast<int>(std::clamp<int64_t>(given.threads, -1, INT32_MAX)),
        .memory_limit = given.memory_limit,
        .spill_directory = TextIfAny(given.spill_directory).value_or("")};
    if (given.on_progress != nullptr) {
      engine.on_progress = [call = given.on_progress,
                            context = given.progress_context](const Progress& it) {
        call(context, std::string(it.task).c_str(), it.done, it.total);
      };
    }
    // Connections that ask for nothing share the process's threads.
    const bool is_plain = given.threads == 0 && given.memory_limit == 0 &&
                          engine.spill_directory.empty() && !engine.on_progress;
    Connection connection{is_plain ? Engine() : Unwrap(Engine::Make(std::move(engine))),
                          ToMap(given.storage_options)};
    if (given.catalog != nullptr) {
      connection.catalog = Unwrap(
          Catalog::Open(given.catalog, {connection, TextIfAny(given.catalog_token).value_or(""),
                                        TextIfAny(given.catalog_name).value_or("")}));
      connection.storage_options.clear();
    } else if (given.catalog_token != nullptr || given.catalog_name != nullptr) {
      Refuse("a catalog's token or name needs the catalog");
    }
    *out = new ebro_connection{std::move(connection)};
  });
}

void ebro_connection_free(ebro_connection* connection) { delete connection; }

ebro_error* ebro_table_open(const ebro_connection* connection, const char* path,
                            const ebro_open_options* options, ebro_table** out) {
  return Guard([&] {
    Needed(out, "out");
    const ebro_open_options given = Read(options);
    OpenOptions open{.connection = ToConnection(connection), .stop = ToStopToken(given.cancel)};
    if (given.version != nullptr && given.timestamp != nullptr)
      Refuse("give a version or a timestamp, not both");
    if (given.version != nullptr) open.as_of = *given.version;
    if (given.timestamp != nullptr) open.as_of = Unwrap(ParseTime(given.timestamp));
    *out = new ebro_table{Unwrap(DeltaTable::Open(Needed(path, "the path"), open))};
  });
}

void ebro_table_free(ebro_table* table) { delete table; }
