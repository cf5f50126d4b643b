find_package(GTest REQUIRED)
include(GoogleTest)

# They wait on the server far more than they compute, so tests are not optimised.
add_library(test_support OBJECT support/files.cc support/messages.cc)
target_link_libraries(test_support PUBLIC retrieval GTest::gmock GTest::gtest_main)
set_source_files_properties(support/files.cc PROPERTIES COMPILE_DEFINITIONS
  "CONTEXTD_BUILD_DIR=\"${PROJECT_BINARY_DIR}\";CONTEXTD_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
contextd_headers(test_headers ../cmake/precompiled.h ../cmake/precompiled_messages.h <gmock/gmock.h>)
target_compile_options(test_headers PRIVATE -O0)
target_link_libraries(test_headers PRIVATE GTest::gmock)
function(contextd_test_binary name label library)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_precompile_headers(${name} REUSE_FROM test_headers)
  target_link_libraries(${name} PRIVATE ${library} test_support)
  gtest_discover_tests(${name} DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300 LABELS ${label})
endfunction()

# `make check` runs these two. They start no server.
file(GLOB sources CONFIGURE_DEPENDS memory/*.cc retrieval/*.cc service/engine/*.cc service/formats/*.cc)
list(FILTER sources EXCLUDE REGEX /models_test.cc)
contextd_test_binary(unit_tests check engine ${sources})
# It links all of assembly and neither the store nor a model, so the build fails if assembly comes to need one.
file(GLOB sources CONFIGURE_DEPENDS service/assembly/*.cc)
contextd_test_binary(assembly_tests check "$<LINK_LIBRARY:WHOLE_ARCHIVE,assembly>" ${sources})

# These need the built server, PostgreSQL or the reranker. They share one binary, because linking gRPC is slow.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS end_to_end/*.cc service/frontdoor/*.cc service/http/*.cc support/*.cc)
list(FILTER sources EXCLUDE REGEX "/support/(files|messages).cc")
contextd_test_binary(contextd_tests server rpc ${sources} retrieval/models_test.cc
  ${generated_dir}/contextd/v1/service.pb.cc)
add_dependencies(contextd_tests contextd)

# For `make fuzz`.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/fuzzer.cc)
target_compile_definitions(fuzzer PRIVATE CONTEXTD_ASSETS="${PROJECT_BINARY_DIR}/assets"
  CONTEXTD_SCRATCH="${PROJECT_BINARY_DIR}/fuzz-store")
target_link_libraries(fuzzer PRIVATE engine -fsanitize=fuzzer)

# For `make tsan`.
add_executable(thread_tests EXCLUDE_FROM_ALL memory/long_term_test.cc service/engine/concurrency_test.cc
  service/http/proxy_test.cc tsan/abseil_locks.cc)
# Abseil hands a wrapper's condition to another thread before the wrapper can tell of that, so its own bytes go unwatched.
set_source_files_properties(tsan/abseil_locks.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread SKIP_PRECOMPILE_HEADERS ON)
file(READ tsan/abseil_locks.cc wrappers)
string(REGEX MATCHALL "_ZNK?4absl[A-Za-z0-9_]+" symbols "${wrappers}")
list(TRANSFORM symbols PREPEND "LINKER:--wrap=")
target_link_options(thread_tests PRIVATE ${symbols})
target_link_libraries(thread_tests PRIVATE http test_support)

# For `make bench`.
add_executable(probe EXCLUDE_FROM_ALL bench/probe.cc)
target_link_libraries(probe PRIVATE allocator memory PkgConfig::grpc)
add_library(count_syncs MODULE EXCLUDE_FROM_ALL bench/count_syncs.cc)
