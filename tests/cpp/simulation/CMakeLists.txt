add_executable(ebro_simulation checker.cc disk.cc main.cc network.cc scheduler.cc workload.cc)
# It stands in for a cloud's SDK, below the retries, and so needs the inside.
target_link_libraries(ebro_simulation PRIVATE ebro_core CLI11::CLI11)
add_dependencies(ebro_tests ebro_simulation)

if(EBRO_SANITIZERS)
  add_test(NAME Simulation.Holds COMMAND ebro_simulation --seeds 100)
else()
  add_test(NAME Simulation.Holds COMMAND ebro_simulation --seeds 1000)
endif()
# A device error on the way round a cleaned commit must be reported as what it is.
add_test(NAME Simulation.NamesTheLastCause COMMAND ebro_simulation --seed 11276)
# Upkeep that another process's clean-up of the log overtakes must start again.
foreach(seed 270 665 2769)
  add_test(NAME Simulation.OutlastsACleanUp.${seed} COMMAND ebro_simulation --seed ${seed})
endforeach()
add_test(NAME Simulation.Repeats COMMAND ebro_simulation --seeds 30 --twice)

# Each must fail, and for its own reason.
foreach(pair "no-read-back;is in the log twice" "no-directory-sync;acknowledged .* is not in the log"
             "no-restamping;row ids overlap")
  list(GET pair 0 bug)
  list(GET pair 1 finding)
  add_test(NAME Simulation.Catches.${bug} COMMAND ebro_simulation --seeds 60 --plant ${bug} --keep-going)
  set_tests_properties(Simulation.Catches.${bug} PROPERTIES PASS_REGULAR_EXPRESSION ${finding})
endforeach()
