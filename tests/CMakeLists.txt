find_package(GTest REQUIRED)
include(GoogleTest)

# Most tests share one binary, because linking gRPC is slow. They wait on the server far more than they compute, so they
# are not optimised.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  end_to_end/*.cc memory/*.cc retrieval/*.cc service/engine/*.cc service/frontdoor/*.cc service/http/*.cc support/*.cc)
add_executable(contextd_tests ${sources} ${generated_dir}/contextd/v1/service.pb.cc)
target_compile_options(contextd_tests PRIVATE -O0)
target_precompile_headers(contextd_tests PRIVATE ../cmake/precompiled.h ../cmake/precompiled_messages.h <gmock/gmock.h>)
target_link_libraries(contextd_tests PRIVATE rpc GTest::gmock GTest::gtest_main)
set_source_files_properties(support/files.cc PROPERTIES COMPILE_DEFINITIONS
  "CONTEXTD_BUILD_DIR=\"${PROJECT_BINARY_DIR}\";CONTEXTD_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
add_dependencies(contextd_tests contextd)
gtest_discover_tests(contextd_tests DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)

# It links all of assembly and neither the store nor a model, so the build fails if assembly comes to need one.
file(GLOB sources CONFIGURE_DEPENDS service/assembly/*.cc)
add_executable(assembly_tests ${sources} support/files.cc support/messages.cc)
target_compile_options(assembly_tests PRIVATE -O0)
target_precompile_headers(assembly_tests PRIVATE ../cmake/precompiled.h ../cmake/precompiled_messages.h <gmock/gmock.h>)
target_link_libraries(assembly_tests PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,assembly>" GTest::gmock GTest::gtest_main)
gtest_discover_tests(assembly_tests DISCOVERY_TIMEOUT 60)

# For `make fuzz`.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/fuzzer.cc)
target_compile_definitions(fuzzer PRIVATE CONTEXTD_ASSETS="${PROJECT_BINARY_DIR}/assets"
  CONTEXTD_SCRATCH="${PROJECT_BINARY_DIR}/fuzz-store")
target_link_libraries(fuzzer PRIVATE engine -fsanitize=fuzzer)

# For `make tsan`.
add_executable(thread_tests EXCLUDE_FROM_ALL memory/long_term_test.cc service/engine/concurrency_test.cc
  service/http/proxy_test.cc support/files.cc support/messages.cc tsan/abseil_locks.cc)
file(READ tsan/abseil_locks.cc wrappers)
string(REGEX MATCHALL "_ZNK?4absl[A-Za-z0-9_]+" symbols "${wrappers}")
list(TRANSFORM symbols PREPEND "LINKER:--wrap=")
target_link_options(thread_tests PRIVATE ${symbols})
target_link_libraries(thread_tests PRIVATE http GTest::gtest_main)

# For `make bench`.
add_executable(probe EXCLUDE_FROM_ALL bench/probe.cc)
target_link_libraries(probe PRIVATE allocator memory PkgConfig::grpc)
add_library(count_syncs MODULE EXCLUDE_FROM_ALL bench/count_syncs.cc)
