cmake_minimum_required(VERSION 3.25)
project(contextd VERSION 1.0.0 LANGUAGES C CXX)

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

# One library for each layer, so that a dependency pointing the wrong way does not link.
function(contextd_layer name)
  list(TRANSFORM ARGN APPEND "/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_precompile_headers(${name} PRIVATE cmake/precompiled.h)
  add_dependencies(${name} generated)
endfunction()

contextd_layer(retrieval base retrieval)
target_link_libraries(retrieval
  PUBLIC messages absl::flat_hash_map absl::flat_hash_set absl::statusor absl::strings absl::str_format
         absl::synchronization absl::time absl::cleanup absl::random_random spdlog::spdlog PkgConfig::re2
  PRIVATE CURL::libcurl onnxruntime PkgConfig::text stemmer yaml-cpp)
# These rely on the vectoriser.
set_source_files_properties(retrieval/index/vector.cc retrieval/text/byte_pairs.cc PROPERTIES
  COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)

contextd_layer(memory memory)
target_link_libraries(memory PUBLIC retrieval PRIVATE PostgreSQL::PostgreSQL SQLite::SQLite3)

contextd_layer(engine service/agent service/assembly service/audit service/engine service/formats)
target_link_libraries(engine PUBLIC memory PRIVATE LibXml2::LibXml2 PkgConfig::stb)

contextd_layer(rpc service/frontdoor service/rpc)
target_link_libraries(rpc PUBLIC engine PkgConfig::grpc PRIVATE OpenSSL::SSL prometheus-cpp::pull grpc++_reflection)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS service/cli/*.cc)
# Nothing refers to the service's descriptor, so the linker would drop it, and reflection would not find the service.
add_executable(contextd ${cli_sources} ${generated_dir}/contextd/v1/service.pb.cc)
target_link_libraries(contextd PRIVATE allocator rpc PkgConfig::text)
target_precompile_headers(contextd PRIVATE cmake/precompiled.h)
foreach(target memory engine rpc contextd)
  target_precompile_headers(${target} PRIVATE cmake/precompiled_messages.h)
endforeach()
set_source_files_properties(service/cli/main.cc PROPERTIES COMPILE_DEFINITIONS CONTEXTD_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise.
set_source_files_properties(service/cli/main.cc service/cli/flags.cc PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

include(cmake/package.cmake)
include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
