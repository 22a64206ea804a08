find_package(Catch2 2.13 REQUIRED)
find_package(rapidcheck REQUIRED)

# Tests spend their time waiting for servers, so optimising them would only slow the build.
set(CMAKE_CXX_FLAGS_RELEASE "")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# clang-tidy looks for its settings beside the unity files.
configure_file(.clang-tidy .clang-tidy COPYONLY)

file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER all_sources EXCLUDE REGEX "^fuzz/")
file(GLOB_RECURSE unit_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/*.cpp)
file(GLOB support_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} support/*.cpp)
list(FILTER support_sources EXCLUDE REGEX "_test\\.cpp$")
set(system_sources ${all_sources})
list(REMOVE_ITEM system_sources ${unit_sources} ${support_sources})

add_library(test_support OBJECT ${support_sources})
target_link_libraries(test_support PUBLIC common Catch2::Catch2)
target_precompile_headers(test_support PRIVATE <catch2/catch.hpp> <filesystem> <fmt/format.h>
                          <future> <list> <nlohmann/json.hpp> <thread>)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                            SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(support/files.cpp support/fleet.cpp PROPERTIES COMPILE_DEFINITIONS
  "PGRESHARD_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";PGRESHARD_BINARY=\"$<TARGET_FILE:pgreshard>\"")

# One CTest entry for each file. A unity build joins the files of one directory.
function(add_tests target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE test_support)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH directory)
    string(MAKE_C_IDENTIFIER "${directory}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    file(STRINGS ${source} cases REGEX "TEST_CASE|SCENARIO")
    if(cases)
      cmake_path(REMOVE_EXTENSION source OUTPUT_VARIABLE name)
      add_test(NAME ${name} COMMAND ${target} --warn NoTests --durations yes "[#${name}]~[.]")
      set_tests_properties(${name} PROPERTIES TIMEOUT 600)
      if(directory STREQUAL "postgres18")
        set_tests_properties(${name} PROPERTIES LABELS core)
      endif()
    endif()
  endforeach()
endfunction()

add_tests(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE rapidcheck core planner copier verifier cutover mover
                                         operations)
target_precompile_headers(unit_tests PRIVATE <catch2/catch.hpp> <filesystem> <fmt/format.h>
                          <nlohmann/json.hpp> <rapidcheck.h> <rapidcheck/catch.h>)

# These see only what a user sees: the binary and the databases.
add_tests(system_tests ${system_sources})
reuse_precompiled_headers(system_tests test_support)
add_dependencies(system_tests pgreshard shell_support)

# What leans most on the server's own behaviour, for other releases: ./dev test --postgres 18 -L core
set_tests_properties(cutover/recovery_test faults/failover_test fence/writes_test
  install/install_test move/live_writes_test replay/transactions_test schemas/tables_test
  unit/catalog_test unit/checksum_test values/types_test verify/seal_test versions/round_trip_test
  functions/connections_test functions/fence_test install/backups_test install/publications_test
  PROPERTIES LABELS core)

set_tests_properties(replay/large_transaction_test PROPERTIES LABELS memory)

add_test(NAME docs/links COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/docs/links.py)
add_test(NAME model/handoff COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/model/check.sh)

# Debian's Python packages are for its own interpreter.
find_program(DEBIAN_PYTHON python3 HINTS ${PROJECT_SOURCE_DIR}/.deps/usr/bin /usr/bin REQUIRED)
foreach(name IN ITEMS clients/conformance clients/node/library clients/ruby/library
                      clients/python/library application/lifecycle)
  string(REPLACE / . module tests/${name})
  add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND sh -c [[PGRESHARD_BINARY=${PGRESHARD_BINARY:-$0} exec "$@"]] $<TARGET_FILE:pgreshard>
            ${DEBIAN_PYTHON} -m ${module})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 COST 100)
endforeach()

# CTest starts the costliest entries first, but knows no durations before its first run.
set_tests_properties(cutover/recovery_test faults/healing_test mirror/splits_test move/kill_test
  replay/large_transaction_test replay/repair_test replay/rows_test replay/shutdown_test
  replay/transactions_test routing/pgbouncer_test schemas/ownership_test split/split_test
  values/huge_value_test values/sizes_test PROPERTIES COST 100)
set_tests_properties(verify/audit_test verify/differences_test verify/live_test verify/seal_proof_test
  verify/seal_test waves/apply_test waves/connection_limit_test waves/destinations_test
  waves/quarantine_test waves/scheduler_test waves/throttle_test waves/workers_test
  PROPERTIES COST 50)

add_executable(example_client ${PROJECT_SOURCE_DIR}/examples/clients/client.cpp)
target_link_libraries(example_client PRIVATE common)
add_dependencies(system_tests example_client)
