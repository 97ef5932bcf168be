/* Does "drain" and "copy" of native.cc through the C interface, and is asked in the same way. */

#include <stdio.h>
#include <string.h>

#include <arrow/c/abi.h>

#include "ebro/ebro.h"

static const char* Drain(struct ArrowArrayStream* rows) {
  struct ArrowArray batch;
  int failure = 0;
  while (!(failure = rows->get_next(rows, &batch)) && batch.release) batch.release(&batch);
  rows->release(rows);
  return failure ? "the scan failed" : "done";
}

int main(void) {
  for (char line[8192]; fgets(line, sizeof line, stdin);) {
    const char* work = strtok(line, "\t");
    const char* path = strtok(nullptr, "\t");
    const char* target = strtok(nullptr, "\n");
    const int copies = strcmp(work, "copy") == 0;
    ebro_table* table = nullptr;
    struct ArrowArrayStream rows;
    ebro_error* error = ebro_table_open(nullptr, path, nullptr, &table);
    if (!error) error = ebro_table_scan(table, nullptr, &rows);
    if (!error && copies) error = ebro_write(nullptr, target, &rows, nullptr, nullptr, nullptr);
    ebro_table_free(table);
    puts(error ? ebro_error_message(error) : copies ? "done" : Drain(&rows));
    fflush(stdout);
    ebro_error_free(error);
  }
  return 0;
}
