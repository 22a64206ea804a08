cmake_minimum_required(VERSION 4.4)
project(pgreshard VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "Moves tenants between live PostgreSQL databases")

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "pgreshard needs GCC 16, but ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. Name a newer one in CXX, with an empty build directory.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# There are no modules, and a scan for them would keep every file out of the unity build.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# A unity build is several times faster.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile each layer, and each module of core/, as one unit")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0 CACHE STRING "Files in one unit; 0 for all")

option(PGRESHARD_TESTS "Build the tests" OFF)
option(PGRESHARD_FUZZERS "Build the fuzzers, with Clang" OFF)
option(PGRESHARD_WERROR "Treat compiler warnings as errors" OFF)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS filesystem)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
pkg_check_modules(pqxx REQUIRED IMPORTED_TARGET libpqxx)
pkg_check_modules(web REQUIRED IMPORTED_TARGET cpp-httplib prometheus-cpp-core)
find_library(PG_QUERY_LIBRARY pg_query REQUIRED)

include(cmake/layers.cmake)

# A layer may include only the layers that it lists.
add_layer(core)
add_layer(planner core)
add_layer(copier core)
add_layer(verifier core)
add_layer(cutover core)
add_layer(mover planner copier verifier cutover)
add_layer(operations mover)
add_layer(cli operations)

target_link_libraries(core PUBLIC OpenSSL::Crypto)
target_link_libraries(cutover PUBLIC OpenSSL::SSL)
# libpqxx 6 deprecates the only call that stops it from reconnecting by itself, and includes
# <ciso646>, of which GCC warns.
target_compile_options(core PRIVATE -Wno-deprecated-declarations -Wno-cpp)

# libpg_query contains the runtime of protobuf-c, so only that library's header is needed.
target_link_libraries(operations PUBLIC ${PG_QUERY_LIBRARY})

embed_files(cli/dashboard/web)
target_link_libraries(cli PUBLIC PkgConfig::web)

add_executable(pgreshard)
target_link_libraries(pgreshard PRIVATE core planner copier verifier cutover mover operations cli)

add_subdirectory(packaging)

if(PGRESHARD_FUZZERS)
  add_subdirectory(tests/fuzz fuzz)
endif()

if(PGRESHARD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
