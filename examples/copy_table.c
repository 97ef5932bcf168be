/* Copies the matching rows of one table to another: copy_table FROM TO FILTER */

#include <ebro/ebro.h>
#include <inttypes.h>
#include <stdio.h>

#include <arrow/c/abi.h>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  ebro_table* source = nullptr;
  struct ArrowArrayStream rows;
  const ebro_scan_options scan = {sizeof scan, .filter = argv[3]};
  const ebro_write_options write = {sizeof write, .mode = "overwrite"};
  ebro_report report = {sizeof report};

  ebro_error* error = ebro_table_open(nullptr, argv[1], nullptr, &source);
  if (!error) error = ebro_table_scan(source, &scan, &rows);
  if (!error) error = ebro_write(nullptr, argv[2], &rows, &write, nullptr, &report);
  ebro_table_free(source);

  if (error) {
    fprintf(stderr, "%s\n", ebro_error_message(error));
    ebro_error_free(error);
    return 1;
  }
  printf("Copied %" PRId64 " rows.\n", report.rows_inserted);
  return 0;
}
