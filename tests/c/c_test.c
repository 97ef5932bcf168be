/* Uses every function of ebro.h, on tables in the directory that it is given. */

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <arrow/c/abi.h>

#include "ebro/ebro.h"

static void Expect(int holds, const char* what, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, what);
  exit(1);
}

static void ExpectCode(ebro_error* error, ebro_code code, int line) {
  Expect(ebro_error_code(error) == code, error ? ebro_error_message(error) : "no error", line);
  ebro_error_free(error);
}

#define EXPECT(holds) Expect(holds, #holds, __LINE__)
#define FAILS(call, code) ExpectCode(call, code, __LINE__)
#define WORKS(call) FAILS(call, EBRO_OK)

/* A stream of one batch: ids from `first` on, each with the same `n`. */

enum { kMostRows = 16 };

struct Rows {
  int64_t values[2][kMostRows];
  int64_t count;
  const void* buffers[3][2];
  struct ArrowArray columns[2];
  struct ArrowArray* children[2];
};

struct Columns {
  struct ArrowSchema fields[2];
  struct ArrowSchema* children[2];
};

static void ReleaseSchema(struct ArrowSchema* schema) {
  free(schema->private_data);
  schema->release = nullptr;
}

static void ReleaseArray(struct ArrowArray* array) {
  free(array->private_data);
  array->release = nullptr;
}

static int open_streams = 0;

static void ReleaseStream(struct ArrowArrayStream* stream) {
  free(stream->private_data);
  stream->release = nullptr;
  --open_streams;
}

static int GetSchema(struct ArrowArrayStream* stream, struct ArrowSchema* out) {
  (void)stream;
  struct Columns* columns = calloc(1, sizeof *columns);
  for (int i = 0; i < 2; ++i) {
    columns->fields[i] = (struct ArrowSchema){.format = "l",
                                              .name = i ? "n" : "id",
                                              .flags = ARROW_FLAG_NULLABLE,
                                              .release = ReleaseSchema};
    columns->children[i] = &columns->fields[i];
  }
  *out = (struct ArrowSchema){.format = "+s",
                              .name = "",
                              .n_children = 2,
                              .children = columns->children,
                              .release = ReleaseSchema,
                              .private_data = columns};
  return 0;
}

static int GetNext(struct ArrowArrayStream* stream, struct ArrowArray* out) {
  struct Rows* rows = stream->private_data;
  stream->private_data = nullptr;
  out->release = nullptr;
  if (!rows) return 0;
  for (int i = 0; i < 2; ++i) {
    rows->buffers[i][1] = rows->values[i];
    rows->columns[i] = (struct ArrowArray){.length = rows->count,
                                           .n_buffers = 2,
                                           .buffers = rows->buffers[i],
                                           .release = ReleaseArray};
    rows->children[i] = &rows->columns[i];
  }
  *out = (struct ArrowArray){.length = rows->count,
                             .n_buffers = 1,
                             .n_children = 2,
                             .buffers = rows->buffers[2],
                             .children = rows->children,
                             .release = ReleaseArray,
                             .private_data = rows};
  return 0;
}

static const char* GetLastError(struct ArrowArrayStream* stream) {
  (void)stream;
  return nullptr;
}

static struct ArrowArrayStream* Ids(int64_t first, int64_t count, int64_t n) {
  static struct ArrowArrayStream stream;
  struct Rows* rows = calloc(1, sizeof *rows);
  rows->count = count;
  for (int64_t i = 0; i < count; ++i) {
    rows->values[0][i] = first + i;
    rows->values[1][i] = n;
  }
  stream = (struct ArrowArrayStream){GetSchema, GetNext, GetLastError, ReleaseStream, rows};
  ++open_streams;
  return &stream;
}

/* Adds up a column of 64-bit integers, and releases the stream. */
static int64_t Sum(struct ArrowArrayStream* stream, int column) {
  int64_t sum = 0;
  for (struct ArrowArray batch;; batch.release(&batch)) {
    EXPECT(stream->get_next(stream, &batch) == 0);
    if (!batch.release) break;
    const struct ArrowArray* values = batch.children[column];
    for (int64_t row = 0; row < batch.length; ++row)
      sum += ((const int64_t*)values->buffers[1])[values->offset + row];
  }
  stream->release(stream);
  return sum;
}

static int64_t SumOfN(const ebro_table* table) {
  struct ArrowArrayStream rows;
  WORKS(ebro_table_scan(table, nullptr, &rows));
  return Sum(&rows, 1);
}

static void ExpectJson(char* json, const char* part, int line) {
  Expect(strstr(json, part) != nullptr, json, line);
  ebro_text_free(json);
}

static void CountProgress(void* calls, const char* task, int64_t done, int64_t total) {
  if (task[0] && done <= total) atomic_fetch_add((atomic_int*)calls, 1);
}

static ebro_table* Create(const ebro_connection* connection, const char* name) {
  const ebro_pair properties[] = {{"delta.enableChangeDataFeed", "true"},
                                  {"delta.enableDeletionVectors", "true"},
                                  {"delta.enableRowTracking", "true"}};
  const ebro_write_options options = {sizeof options, .table_properties = {properties, 3}};
  struct ArrowSchema schema;
  GetSchema(nullptr, &schema);
  ebro_table* table = nullptr;
  WORKS(ebro_table_create(connection, name, &schema, &options, &table));
  return table;
}

static void ChangeRows(const ebro_table* table) {
  ebro_report report = {sizeof report};
  ebro_commit_options once = {sizeof once, .app_id = "load", .app_version = 1};
  for (int64_t replays = 0; replays < 2; ++replays) {
    WORKS(ebro_table_write(table, Ids(0, 10, 1), nullptr, &once, &report));
    EXPECT(report.version == 1 && report.skipped == replays);
  }
  const ebro_pair id = {"id", "3"};
  const ebro_commit_options with_id = {sizeof with_id, .parameters = {&id, 1}};
  WORKS(ebro_table_delete(table, "id = :id", &with_id, &report));
  EXPECT(report.rows_deleted == 1 && report.files_masked == 1);
  WORKS(ebro_table_update(table, "n = n + 10", "id > 7", nullptr, &report));
  EXPECT(report.rows_updated == 2 && SumOfN(table) == 29);

  const char* const keys[] = {"id"};
  const ebro_merge_options upsert = {sizeof upsert, .keys = {keys, 1}};
  WORKS(ebro_table_merge(table, Ids(9, 2, 100), &upsert, nullptr, &report));
  EXPECT(report.rows_updated == 1 && report.rows_inserted == 1);
  const char* const clauses[] = {"WHEN MATCHED THEN DELETE"};
  const ebro_merge_options erase = {sizeof erase, .on = "t.id = s.id", .clauses = {clauses, 1}};
  WORKS(ebro_table_merge(table, Ids(10, 5, 0), &erase, nullptr, nullptr));
  EXPECT(SumOfN(table) == 118);
}

static void ReadRows(const ebro_connection* connection, const ebro_table* table) {
  int64_t number = 0;
  struct ArrowSchema schema;
  WORKS(ebro_table_describe(table, &number, &schema));
  EXPECT(number == 5 && schema.n_children == 2 && strcmp(schema.children[1]->name, "n") == 0);
  schema.release(&schema);

  ebro_scan_options scan = {sizeof scan, .filter = "id < 5"};
  WORKS(ebro_table_count(table, &scan, &number));
  EXPECT(number == 4);
  const char* const columns[] = {"id"};
  scan.columns = (ebro_texts){columns, 1};
  struct ArrowArrayStream rows;
  const int64_t version = 2;
  WORKS(ebro_table_changes(table, version, &version, &scan, &rows));
  EXPECT(Sum(&rows, 0) == 3);

  const ebro_open_options past = {sizeof past, .version = &version};
  ebro_table* pinned = nullptr;
  WORKS(ebro_table_open(connection, "orders", &past, &pinned));
  scan.row_ids = 1;
  WORKS(ebro_table_scan(pinned, &scan, &rows));
  FAILS(ebro_table_delete(pinned, "true", nullptr, nullptr), EBRO_INVALID_ARGUMENT);
  ebro_table_free(pinned);
  EXPECT(Sum(&rows, 1) == 0 + 1 + 2 + 4);

  char* json = nullptr;
  WORKS(ebro_table_history(table, &version, nullptr, &json));
  ExpectJson(json, "},{\"version\":4,", __LINE__);
}

/* Copies the first of a table's files, as if another engine had written it, and commits that. */
static void HandOverFiles(const ebro_connection* connection, const char* directory) {
  ebro_table* table = Create(connection, "raw");
  WORKS(ebro_table_write(table, Ids(0, 5, 1), nullptr, nullptr, nullptr));
  WORKS(ebro_table_delete(table, "id = 3", nullptr, nullptr));
  struct ArrowArrayStream files;
  WORKS(ebro_table_list_files(table, nullptr, &files));
  struct ArrowArray batch;
  EXPECT(files.get_next(&files, &batch) == 0 && batch.length == 1);
  const struct ArrowArray* masked = batch.children[3]->children[0];
  EXPECT(masked->length == 1 && ((const int64_t*)masked->buffers[1])[0] == 3);

  static char text[1 << 16];
  const struct ArrowArray* paths = batch.children[0];
  snprintf(text, sizeof text, "%.*s", ((const int32_t*)paths->buffers[1])[1],
           (const char*)paths->buffers[2]);
  batch.release(&batch);
  files.release(&files);
  FILE* from = fopen(text, "rb");
  snprintf(text, sizeof text, "%s/raw/copy.parquet", directory);
  FILE* to = fopen(text, "wb");
  EXPECT(from && to && fwrite(text, fread(text, 1, sizeof text, from), 1, to) == 1);
  EXPECT(fclose(from) == 0 && fclose(to) == 0);

  const ebro_file copy = {sizeof copy, "copy.parquet"};
  const ebro_file* const written[] = {&copy};
  ebro_report report = {sizeof report};
  WORKS(ebro_table_commit_files(table, written, 1, nullptr, &report));
  EXPECT(report.rows_inserted == 5 && SumOfN(table) == 9);
  FAILS(ebro_table_commit_files(table, written, 1, nullptr, nullptr), EBRO_INVALID_ARGUMENT);
  ebro_table_free(table);
}

static void KeepUp(const ebro_table* table) {
  char* json = nullptr;
  WORKS(ebro_table_restore(table, 4, nullptr, &json));
  ExpectJson(json, "\"version\":6", __LINE__);
  WORKS(ebro_table_optimize(table, nullptr, nullptr, &json));
  ExpectJson(json, "\"files_added\":1", __LINE__);
  int64_t number = 0;
  WORKS(ebro_table_checkpoint(table, nullptr, &number));
  EXPECT(number == 7);
  number = 0;
  ebro_vacuum_options vacuum = {sizeof vacuum, .retain_hours = &number};
  FAILS(ebro_table_vacuum(table, &vacuum, nullptr), EBRO_INVALID_ARGUMENT);
  vacuum.force = 1;
  WORKS(ebro_table_vacuum(table, &vacuum, &json));
  ExpectJson(json, "\"bytes_freed\"", __LINE__);
  EXPECT(SumOfN(table) == 218);
}

static void Misuse(const ebro_connection* connection, const ebro_table* table) {
  ebro_table* missing = nullptr;
  ebro_error* error = ebro_table_open(connection, "missing", nullptr, &missing);
  EXPECT(!missing && strcmp(ebro_error_name(error), "table_not_found") == 0);
  FAILS(error, EBRO_TABLE_NOT_FOUND);
  FAILS(ebro_table_open(nullptr, nullptr, nullptr, &missing), EBRO_INVALID_ARGUMENT);
  FAILS(ebro_table_write(nullptr, Ids(0, 1, 0), nullptr, nullptr, nullptr), EBRO_INVALID_ARGUMENT);
  FAILS(ebro_table_delete(table, "id = ", nullptr, nullptr), EBRO_INVALID_EXPRESSION);
  ebro_report unsized = {0};
  FAILS(ebro_table_delete(table, "true", nullptr, &unsized), EBRO_INVALID_ARGUMENT);

  int64_t count = 0;
  struct {
    ebro_scan_options known;
    int64_t unknown;
  } later = {{sizeof later, .filter = "id = 1"}, 0};
  WORKS(ebro_table_count(table, &later.known, &count));
  EXPECT(count == 1);
  later.unknown = 1;
  FAILS(ebro_table_count(table, &later.known, &count), EBRO_INVALID_ARGUMENT);
  later.known.size = offsetof(ebro_scan_options, filter); /* As an earlier version might be. */
  WORKS(ebro_table_count(table, &later.known, &count));
  EXPECT(count == 10);

  ebro_cancel* cancel = nullptr;
  WORKS(ebro_cancel_new(&cancel));
  ebro_cancel_request(cancel);
  const ebro_commit_options cancelled = {sizeof cancelled, .cancel = cancel};
  FAILS(ebro_table_write(table, Ids(0, 1, 5), nullptr, &cancelled, nullptr), EBRO_CANCELLED);
  ebro_cancel_free(cancel);
  EXPECT(SumOfN(table) == 218);
}

int main(int argc, char** argv) {
  EXPECT(argc == 2 && strchr(ebro_version(), '.') != nullptr);
  atomic_int progress = 0;
  const ebro_connect_options options = {sizeof options, .catalog = argv[1],
                                        .on_progress = CountProgress,
                                        .progress_context = &progress};
  ebro_connection* connection = nullptr;
  WORKS(ebro_connect(&options, &connection));
  ebro_table* table = Create(connection, "orders");
  ChangeRows(table);
  ReadRows(connection, table);
  HandOverFiles(connection, argv[1]);
  KeepUp(table);
  EXPECT(progress > 0);
  Misuse(connection, table);
  ebro_table_free(table);

  const ebro_write_options replace = {sizeof replace, .mode = "replace"};
  ebro_report report = {sizeof report};
  WORKS(ebro_write(connection, "orders", Ids(0, 2, 1), &replace, nullptr, &report));
  EXPECT(report.rows_inserted == 2 && report.rows_deleted == 10 && open_streams == 0);
  ebro_connection_free(connection);
  return 0;
}
