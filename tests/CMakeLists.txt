find_package(GTest REQUIRED)
include(GoogleTest)

# One binary: linking gRPC is slow. The tests wait on the server far more than they compute, so they are not optimised.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(contextd_tests ${sources})
target_compile_options(contextd_tests PRIVATE -O0)
target_precompile_headers(contextd_tests PRIVATE ../cmake/precompiled.h <gmock/gmock.h>)
target_link_libraries(contextd_tests PRIVATE rpc GTest::gmock GTest::gtest_main)
set_source_files_properties(support/files.cc PROPERTIES COMPILE_DEFINITIONS
  "CONTEXTD_BUILD_DIR=\"${PROJECT_BINARY_DIR}\";CONTEXTD_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
add_dependencies(contextd_tests contextd)
gtest_discover_tests(contextd_tests DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
