# What every target shares. One set of flags lets them all use one precompiled header.
add_library(common INTERFACE)
target_include_directories(common INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(common INTERFACE PGRESHARD_VERSION="${PROJECT_VERSION}")
target_compile_options(common INTERFACE -Wall -Wextra -Wpedantic -Wshadow
                       -Wno-missing-field-initializers $<$<BOOL:${PGRESHARD_WERROR}>:-Werror>)
target_link_libraries(common INTERFACE Threads::Threads PostgreSQL::PostgreSQL PkgConfig::pqxx
                      Boost::filesystem CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
                      spdlog::spdlog yaml-cpp)

# Makes the text of PARENT/KIND/NAME.* available as `KIND::NAME`, from "PARENT/KIND/NAME.hpp".
# `pattern` is a glob for PARENT/KIND.
function(embed_files pattern)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
       ${PROJECT_SOURCE_DIR}/${pattern}/[a-z]*[a-z])
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    cmake_path(GET file PARENT_PATH directory)
    cmake_path(GET directory FILENAME kind)
    file(READ ${PROJECT_SOURCE_DIR}/${file} text)
    configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded.hpp.in
                   ${PROJECT_BINARY_DIR}/generated/${directory}/${name}.hpp @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  endforeach()
endfunction()

function(reuse_precompiled_headers target owner)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${owner})
  endif()
endfunction()

# Splits the unity build of core/ by module, so that a change recompiles only its own.
function(group_by_module)
  set_target_properties(core PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    string(REGEX REPLACE ".*/core/([a-z]+)/.*" "\\1" module ${source})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${module})
  endforeach()
endfunction()

# Object libraries, because commands and checks register themselves and nothing else names them.
function(add_layer layer)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${layer}/*.cpp)
  add_library(${layer} OBJECT ${sources})
  target_link_libraries(${layer} PUBLIC common ${ARGN})
  if(layer STREQUAL "core")
    embed_files(core/*/sql)
    group_by_module(${sources})
    target_precompile_headers(core PRIVATE <algorithm> <chrono> <filesystem> <functional> <future>
                              <map> <memory> <optional> <ranges> <set> <span> <string> <unordered_map>
                              <vector> <fmt/format.h> <nlohmann/json.hpp> <spdlog/spdlog.h>)
  else()
    embed_files(${layer}/sql)
    reuse_precompiled_headers(${layer} core)
  endif()
endfunction()
