/* Ebro's C interface. Link with libebro_c.
 *
 * - A call that can fail returns NULL, or an error that the caller frees. It then leaves the table
 *   and its own outputs as they were.
 * - Options and reports start with their size: `ebro_scan_options o = {sizeof o};`. Zero and NULL
 *   are the defaults, and so is NULL in place of the options. A program keeps working with a later
 *   library; an option that an earlier one does not know is refused.
 * - Text is UTF-8 and ends in a NUL. Nothing that is passed in is used after the call, but for the
 *   progress callback.
 * - Rows are Arrow C streams. A call takes over the stream that it is given, even if it fails. A
 *   stream that it yields may outlive every handle.
 * - Handles are thread-safe.
 */
#ifndef EBRO_EBRO_H_
#define EBRO_EBRO_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming, modernize-use-using, performance-enum-size) */

/* As the Arrow C data and stream interfaces define them. */
struct ArrowSchema;
struct ArrowArrayStream;

typedef struct ebro_error ebro_error;
typedef struct ebro_cancel ebro_cancel;
typedef struct ebro_connection ebro_connection;
typedef struct ebro_table ebro_table;

const char* ebro_version(void);

/* Errors. Codes and their names are stable; messages are for people. */

typedef enum ebro_code {
  EBRO_OK,
  EBRO_INVALID_ARGUMENT,
  EBRO_TABLE_NOT_FOUND,
  EBRO_TABLE_EXISTS,
  EBRO_TABLE_REPLACED,
  EBRO_VERSION_NOT_FOUND,
  EBRO_UNSUPPORTED_FEATURE,
  EBRO_CORRUPT_TABLE,
  EBRO_INVALID_EXPRESSION,
  EBRO_SCHEMA_MISMATCH,
  EBRO_CONSTRAINT_VIOLATION,
  EBRO_CONFLICT,
  EBRO_OUTCOME_UNKNOWN, /* The one failure after which a commit may have landed. */
  EBRO_FILE_NOT_FOUND,
  EBRO_FILE_EXISTS,
  EBRO_IO,
  EBRO_CANCELLED,
  EBRO_OUT_OF_MEMORY,
  EBRO_INTERNAL,
  EBRO_BUCKET_NOT_FOUND,
  EBRO_ACCESS_DENIED,
  EBRO_UNREACHABLE,
  EBRO_DATA_CHANGED,
  EBRO_DATA_VACUUMED,
  EBRO_SCHEMA_CHANGED,
  EBRO_RESTORED_ELSEWHERE
} ebro_code;

ebro_code ebro_error_code(const ebro_error* error);
/* Such as "table_not_found". Both texts last as long as the error. */
const char* ebro_error_name(const ebro_error* error);
const char* ebro_error_message(const ebro_error* error);

/* Every function that frees takes NULL too. */
void ebro_error_free(ebro_error* error);
void ebro_text_free(char* text);

/* Cancelling. A request stops every call and stream that was given the handle, from any thread. */

ebro_error* ebro_cancel_new(ebro_cancel** out);
void ebro_cancel_request(ebro_cancel* cancel);
void ebro_cancel_free(ebro_cancel* cancel);

/* Lists. */

typedef struct ebro_texts {
  const char* const* items;
  size_t count;
} ebro_texts;

typedef struct ebro_pair {
  const char* key;
  const char* value;
} ebro_pair;

typedef struct ebro_pairs {
  const ebro_pair* items;
  size_t count;
} ebro_pairs;

/* Connections. A NULL one has the defaults. */

/* Called on any thread during upkeep, for as long as a table of the connection is open. */
typedef void (*ebro_progress)(void* context, const char* task, int64_t done, int64_t total);

typedef struct ebro_connect_options {
  size_t size;
  ebro_pairs storage_options;
  /* A warehouse or a Unity Catalog, which makes every path a table's name. */
  const char* catalog;
  const char* catalog_token;
  const char* catalog_name;
  int64_t threads;
  int64_t memory_limit;
  const char* spill_directory;
  ebro_progress on_progress;
  void* progress_context;
} ebro_connect_options;

ebro_error* ebro_connect(const ebro_connect_options* options, ebro_connection** out);
void ebro_connection_free(ebro_connection* connection);

/* Opening and reading. */

typedef struct ebro_open_options {
  size_t size;
  const ebro_cancel* cancel;
  /* Either one pins the table, which makes it read-only. A time without a zone is in UTC. */
  const int64_t* version;
  const char* timestamp;
} ebro_open_options;

ebro_error* ebro_table_open(const ebro_connection* connection, const char* path,
                            const ebro_open_options* options, ebro_table** out);
void ebro_table_free(ebro_table* table);

/* Either output may be NULL. A field's metadata has its physical name, if it has one. */
ebro_error* ebro_table_describe(const ebro_table* table, int64_t* version,
                                struct ArrowSchema* schema);

typedef struct ebro_scan_options {
  size_t size;
  const ebro_cancel* cancel;
  const char* filter;    /* Spark SQL. */
  ebro_pairs parameters; /* The values for :name, as strings. */
  ebro_texts columns;
  const int64_t* limit;
  int64_t batch_size;
  int64_t row_ids; /* Unless 0, adds _row_id and _row_commit_version. */
} ebro_scan_options;

ebro_error* ebro_table_scan(const ebro_table* table, const ebro_scan_options* options,
                            struct ArrowArrayStream* out);

/* Takes only a filter. */
ebro_error* ebro_table_count(const ebro_table* table, const ebro_scan_options* options,
                             int64_t* out);

/* The change data feed, with both versions included. Takes no limit and no row ids. */
ebro_error* ebro_table_changes(const ebro_table* table, int64_t first_version,
                               const int64_t* last_version, const ebro_scan_options* options,
                               struct ArrowArrayStream* out);

/* A JSON array, newest first, of objects with version, timestamp and commit_info. */
ebro_error* ebro_table_history(const ebro_table* table, const int64_t* limit,
                               const ebro_cancel* cancel, char** json);

/* Changing. Each call is one commit, or none. A report may be NULL. */

typedef struct ebro_report {
  size_t size;
  int64_t version;
  int64_t rows_inserted;
  int64_t rows_updated;
  int64_t rows_deleted;
  int64_t files_added;
  int64_t files_removed;
  int64_t files_masked;
  int64_t skipped; /* 1 for a replay, or for the mode "ignore" on a table. */
} ebro_report;

typedef struct ebro_commit_options {
  size_t size;
  const ebro_cancel* cancel;
  ebro_pairs parameters; /* For all of the call's SQL. */
  int64_t dry_run;
  /* The change is skipped if the table has recorded this version of the application, or a later. */
  const char* app_id;
  int64_t app_version;
  ebro_pairs metadata; /* For the history, with values in JSON. */
  const int64_t* if_version;
} ebro_commit_options;

typedef struct ebro_write_options {
  size_t size;
  /* "append", "overwrite" (of the rows), "replace" (of the definition too), "error" or "ignore". */
  const char* mode;
  const char* schema_mode; /* "merge" or "overwrite". */
  const char* replace_where;
  int64_t dynamic_partitions;
  /* These define a table. */
  ebro_texts partition_by;
  ebro_texts cluster_by;
  ebro_pairs table_properties;
  const char* description;
} ebro_write_options;

/* Makes a table without rows. The schema is taken over, as a stream is. */
ebro_error* ebro_table_create(const ebro_connection* connection, const char* path,
                              struct ArrowSchema* schema, const ebro_write_options* options,
                              ebro_table** out);

/* Creates the table if it is missing. */
ebro_error* ebro_write(const ebro_connection* connection, const char* path,
                       struct ArrowArrayStream* rows, const ebro_write_options* options,
                       const ebro_commit_options* commit, ebro_report* report);

ebro_error* ebro_table_write(const ebro_table* table, struct ArrowArrayStream* rows,
                             const ebro_write_options* options, const ebro_commit_options* commit,
                             ebro_report* report);

ebro_error* ebro_table_delete(const ebro_table* table, const char* where,
                              const ebro_commit_options* commit, ebro_report* report);

/* `set` is like "price = price * 2, note = 'sold'". A NULL `where` means every row. */
ebro_error* ebro_table_update(const ebro_table* table, const char* set, const char* where,
                              const ebro_commit_options* commit, ebro_report* report);

typedef struct ebro_merge_options {
  size_t size;
  /* Either an upsert by keys, which is safe to replay... */
  ebro_texts keys;
  int64_t delete_missing;
  /* ...or a condition such as "t.id = s.id", and clauses such as "WHEN MATCHED THEN DELETE". */
  const char* on;
  ebro_texts clauses;
  int64_t merge_schema;
  /* With `delete_missing`: let a source without rows delete every row. */
  int64_t allow_empty;
} ebro_merge_options;

ebro_error* ebro_table_merge(const ebro_table* table, struct ArrowArrayStream* source,
                             const ebro_merge_options* options, const ebro_commit_options* commit,
                             ebro_report* report);

/* Upkeep. `json`, unless NULL, gets the report as the command line prints it. */

typedef struct ebro_optimize_options {
  size_t size;
  const char* filter;
  int64_t target_size;
  ebro_texts z_order_by;
  ebro_texts sort_by;
  int64_t full;
} ebro_optimize_options;

ebro_error* ebro_table_optimize(const ebro_table* table, const ebro_optimize_options* options,
                                const ebro_commit_options* commit, char** json);

typedef struct ebro_vacuum_options {
  size_t size;
  const ebro_cancel* cancel;
  const int64_t* retain_hours;
  int64_t force; /* Allows fewer hours than the table's own retention. */
  int64_t lite;
  int64_t dry_run;
} ebro_vacuum_options;

ebro_error* ebro_table_vacuum(const ebro_table* table, const ebro_vacuum_options* options,
                              char** json);

ebro_error* ebro_table_restore(const ebro_table* table, int64_t version,
                               const ebro_commit_options* commit, char** json);

ebro_error* ebro_table_checkpoint(const ebro_table* table, const ebro_cancel* cancel,
                                  int64_t* version);

/* For engines that read and write Parquet themselves. */

/* A row for each file that may hold matching rows: path, size, partition_values, and masked_rows,
 * the positions that its deletion vector removes. Takes only a filter, which the caller must still
 * apply to the rows. */
ebro_error* ebro_table_list_files(const ebro_table* table, const ebro_scan_options* options,
                                  struct ArrowArrayStream* out);

typedef struct ebro_file {
  size_t size;                 /* Of this struct. */
  const char* path;            /* From the table's root. */
  ebro_pairs partition_values; /* A NULL value is null. */
  const char* statistics;      /* JSON, as in the log. By default they come from the footer. */
} ebro_file;

/* Appends the files. A table with constraints, or generated or identity columns, is refused. */
ebro_error* ebro_table_commit_files(const ebro_table* table, const ebro_file* const* files,
                                    size_t count, const ebro_commit_options* commit,
                                    ebro_report* report);

/* NOLINTEND(readability-identifier-naming, modernize-use-using, performance-enum-size) */

#ifdef __cplusplus
}
#endif

#endif /* EBRO_EBRO_H_ */
