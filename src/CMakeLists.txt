# All of the library, for libebro itself, its modules and the tests of its internals.
add_library(ebro_core STATIC)
set_target_properties(ebro_core PROPERTIES UNITY_BUILD_MODE GROUP)

function(add_layer layer)
  list(TRANSFORM ARGN REPLACE ".+" "${layer}/\\0.cc")
  target_sources(ebro_core PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${layer})
endfunction()

# A layer includes only those before it; tools/lint.py checks that by this list.
add_layer(base array_size arrays batch_budget byte_buffer cancellation cells context datetime error
          executor job_queue json json_columns json_writer memory_pool null_array pages
          process_limits progress requests suggest take value_text variant variant_encoding wording)
add_layer(cloud client cloud cloud_store module_loader option_names service settings uploader)
add_layer(storage descriptor interruptible_store local_store location memory_store object_cache)
add_layer(protocol actions arrow_types compatibility deletion_vector features field_index file_batch
          partition_values properties row_set schema table_definition)
add_layer(expr arithmetic bind casts collection_functions comparisons date_functions evaluate
          from_arrow kernels lexer literals logic long_or parser prune string_functions)
add_layer(datafile bit_packing bloom_filter chunk_copy chunk_pages chunk_reader codec column_reader
          file_mapping file_writer flat_reader footer footer_pruning footer_statistics levels
          library_reader nested_reader page_header parquet_file physical prefetcher
          row_group_encoder shredder simd snappy statistics string_sinks value_encoders
          value_range value_sinks variant_shredding)
add_layer(log checkpoint_reader checkpoint_writer checksum clean_up commit_range commit_times
          compaction history json_log listing log_files managed_log replay snapshot table_log)
add_layer(scan change_feed changed_rows file_lister file_pruning morsel morsel_stream row_group_scan
          scan_plan scanner)
add_layer(txn change_set commit commit_text committer conflicts follow_up staged_files state_files)
add_layer(write compactor conform exact_cast file_filler file_rewriter file_roller partitioner
          pipeline row_sink sections spool)
add_layer(sort curve ordered_bytes sorter)
add_layer(features change_data check_constraints clustering column_defaults column_mapping
          generated_columns hooks iceberg_compat identity_columns in_commit_timestamps invariants
          row_tracking stored_sql type_widening)
add_layer(rows assignments bound_merge clause join_condition joined_rows key_index merge_run
          merge_source partitioned_join row_editor source_join spilled_partitions)
add_layer(ingest cell_reader column_formats columnar_file csv_dialect csv_syntax file_rows input
          json_syntax spellings survey text_file)
add_layer(ops alter alter_columns clause_text commit_files define delete_update filter_json merge
          merge_columns overwrite schema_evolution session statement transaction write
          write_definition write_plan)
add_layer(stream apply_changes batch_writer batcher deleted_keys event_binding event_clauses
          job_place key_identity log_cursor offset sliced_transform timeline)
add_layer(upkeep clone convert drop_feature file_ledger file_swap hive_layout layout loans
          optimize past_definition reorder restore sweep unfinished_vacuums vacuum)
add_layer(insight diff doctor explain filter_parts log_checks readers row_checks row_pairing verify)
add_layer(jobs finishing message planning running)
add_layer(catalog names unity unity_client unity_table warehouse)
add_layer(api appender catalog engine follow jobs report_json report_text streams table table_handle
          table_state text upkeep)

# Highway includes this file once for each instruction set.
set_source_files_properties(datafile/simd.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(ebro_headers INTERFACE)
target_include_directories(ebro_headers INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(ebro_headers INTERFACE cxx_std_23)
target_compile_definitions(ebro_headers INTERFACE EBRO_VERSION="${PROJECT_VERSION}")
target_link_libraries(ebro_headers INTERFACE Arrow::arrow_shared)

target_include_directories(ebro_core PUBLIC .)
target_compile_options(ebro_core PRIVATE -fopenmp-simd -Wno-psabi -fno-semantic-interposition
                                         -ffunction-sections -fdata-sections)
# xxHash insists on inlining that -Og does not do.
target_compile_definitions(ebro_core PRIVATE $<$<CONFIG:Coverage>:XXH_NO_INLINE_HINTS=1>)
target_link_options(ebro_core INTERFACE LINKER:--gc-sections)
target_link_libraries(ebro_core
  PUBLIC ebro_headers ArrowCompute::arrow_compute_shared Parquet::parquet_shared absl::hash
         absl::strings absl::time fmt::fmt hwy::hwy hwy::hwy_contrib roaring::roaring
         libdeflate::libdeflate_shared simdjson::simdjson utf8proc::utf8proc zstd::libzstd_shared
         Iconv::Iconv ${CMAKE_DL_LIBS})

# Clang's would tie the compiler's cache to one checkout.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_precompile_headers(ebro_core PRIVATE <algorithm> <arrow/api.h> <arrow/compute/api.h>
                            <fmt/format.h> <fmt/ranges.h> <functional> <future> <map> <ranges> <set>)
endif()

# It exports only what include/ebro/ declares, and calls within it stay direct. The engine's threads
# run its code until the process ends, so it is never unloaded.
add_library(ebro SHARED $<TARGET_OBJECTS:ebro_core>)
add_library(ebro::ebro ALIAS ebro)
target_link_libraries(ebro PUBLIC ebro_headers PRIVATE ebro_core)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  # It would hide the public functions, whose definitions are not in the exported namespace block.
  set_target_properties(ebro_core PROPERTIES CXX_VISIBILITY_PRESET default)
endif()
target_link_options(ebro PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                 LINKER:-Bsymbolic LINKER:-z,nodelete)
set_target_properties(ebro PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_subdirectory(cloud/modules)
