// What nearly every file above retrieval/ includes too.
#pragma once

#include <deque>
#include <set>
#include <variant>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "contextd/storage/call.pb.h"
#include "contextd/storage/digest.pb.h"
#include "contextd/storage/frame.pb.h"
#include "contextd/storage/log.pb.h"
#include "contextd/storage/memory.pb.h"
#include "contextd/v1/service.pb.h"
