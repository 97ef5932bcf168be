add_executable(ebro_cli alter_verbs.cc arguments.cc catalog_commands.cc change_commands.cc
                        completion.cc follow_command.cc main.cc options.cc output.cc
                        read_commands.cc sink.cc stream_options.cc terminal.cc upkeep_commands.cc
                        upkeep_options.cc)
set_target_properties(ebro_cli PROPERTIES OUTPUT_NAME ebro)
target_link_libraries(ebro_cli PRIVATE ebro::ebro CLI11::CLI11 fmt::fmt Parquet::parquet_shared
                                       utf8proc::utf8proc)
# Most of a command's time goes to looking symbols up in one library after another.
target_link_options(ebro_cli PRIVATE "SHELL:-Wl,--no-as-needed -Wl,-lstdc++,-lc -Wl,--as-needed")
