cmake_minimum_required(VERSION 3.25)
project(contextd VERSION 2.0.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

include(cmake/dependencies.cmake)
include(cmake/generated.cmake)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# GCC 12 reports overlaps that cannot happen inside std::string.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# The newest Abseil deprecates the only form of its locks that older ones have.
if(absl_VERSION VERSION_GREATER_EQUAL 20250814)
  add_compile_options(-Wno-deprecated-declarations)
endif()

# A precompiled header takes as long as several files do, so each is made once and shared.
function(contextd_headers name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${name}.cc CONTENT "")
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/${name}.cc)
  target_include_directories(${name} SYSTEM PRIVATE ${generated_dir})
  target_precompile_headers(${name} PRIVATE ${ARGN})
  add_dependencies(${name} generated)
endfunction()
contextd_headers(library_headers cmake/precompiled.h)
contextd_headers(message_headers cmake/precompiled.h cmake/precompiled_messages.h)

# One library for each layer, so that a dependency pointing the wrong way does not link. A folder's subfolders are
# not taken with it.
function(contextd_layer name)
  list(TRANSFORM ARGN APPEND "/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  add_dependencies(${name} generated)
endfunction()

contextd_layer(base base)
target_link_libraries(base
  PUBLIC messages absl::flat_hash_map absl::flat_hash_set absl::statusor absl::strings absl::str_format
         absl::synchronization absl::time absl::cleanup absl::random_random spdlog::spdlog PkgConfig::re2
  PRIVATE CURL::libcurl PkgConfig::text yaml-cpp)

contextd_layer(retrieval retrieval retrieval/index retrieval/meaning retrieval/text)
target_link_libraries(retrieval PUBLIC base PRIVATE PkgConfig::text stemmer)
# These rely on the vectoriser.
set_source_files_properties(retrieval/index/vector.cc retrieval/text/byte_pairs.cc PROPERTIES
  COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)

# For `make meanings`.
add_executable(print_features EXCLUDE_FROM_ALL retrieval/meaning/fit/print_features.cc retrieval/meaning/features.cc)
target_link_libraries(print_features PRIVATE base PkgConfig::text)

contextd_layer(models retrieval/models)
target_link_libraries(models PUBLIC retrieval PRIVATE onnxruntime PkgConfig::text)

# A session as a value, with its summaries.
contextd_layer(session memory/session memory/summary memory/summary/quote)
target_link_libraries(session PUBLIC retrieval)

contextd_layer(memory memory/background memory/calls memory/long_term memory/session/stored memory/store memory/store/tables)
target_link_libraries(memory PUBLIC models session PRIVATE PkgConfig::compression PostgreSQL::PostgreSQL SQLite::SQLite3)

# It links neither `memory` nor `models`, so it can reach no store and no model.
contextd_layer(assembly service/agent service/assembly service/assembly/* service/audit service/formats service/formats/*)
target_link_libraries(assembly PUBLIC session PRIVATE LibXml2::LibXml2 PkgConfig::stb)

contextd_layer(engine service/engine service/engine/*)
target_link_libraries(engine PUBLIC assembly memory)

contextd_layer(frontdoor service/frontdoor)
target_link_libraries(frontdoor PUBLIC engine PRIVATE OpenSSL::Crypto prometheus-cpp::pull)

contextd_layer(http service/http service/http/proxy)
add_dependencies(http inspector)
target_link_libraries(http PUBLIC frontdoor PRIVATE Boost::headers CURL::libcurl OpenSSL::SSL PkgConfig::compression)

contextd_layer(rpc service/rpc)
target_link_libraries(rpc PUBLIC http PkgConfig::grpc PRIVATE OpenSSL::SSL grpc++_reflection)
# Of this large file, only the list of methods ever runs.
target_sources(rpc PRIVATE ${service_source})
set_source_files_properties(${service_source} PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS service/cli/*.cc)
# Nothing refers to the service's descriptor, so the linker would drop it, and it would not be found by its name.
add_executable(contextd ${cli_sources} ${generated_dir}/contextd/v1/service.pb.cc)
target_link_libraries(contextd PRIVATE allocator rpc CURL::libcurl PkgConfig::text LibXml2::LibXml2 ${CSV_LIBRARY} ${ZIP_LIBRARY})
foreach(target messages base retrieval models)
  target_precompile_headers(${target} REUSE_FROM library_headers)
endforeach()
foreach(target session memory assembly engine frontdoor http rpc contextd)
  target_precompile_headers(${target} REUSE_FROM message_headers)
endforeach()
set_source_files_properties(service/cli/main.cc service/frontdoor/tracer.cc service/http/mcp.cc PROPERTIES
  COMPILE_DEFINITIONS CONTEXTD_VERSION="${PROJECT_VERSION}")
# CLI11 and toml++ are slow to optimise.
set_source_files_properties(service/cli/main.cc service/cli/flags.cc service/cli/run/settings.cc PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

include(cmake/package.cmake)
include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
