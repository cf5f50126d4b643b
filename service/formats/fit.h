#pragma once

#include <optional>

#include "base/json.h"
#include "contextd/v1/assemble.pb.h"
#include "service/formats/model.h"

// Fits schemas to what a provider takes. A constraint that must go moves into the description.
namespace contextd {

struct FittedSchema {
  Json schema;
  // The provider can be asked to hold the model to it.
  bool strict = false;
};

// A function's parameters. They are strict only if the tool asks for that.
FittedSchema FitParameters(const v1::Tool& tool, const Model& model);

FittedSchema FitReplySchema(const Json& schema, const Model& model);

// Whether a field of the request can carry the reply's schema. Otherwise an instruction must.
bool HasFieldFor(const Json& schema, const Model& model);

}  // namespace contextd
