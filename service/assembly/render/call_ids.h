#pragma once

#include <vector>

#include "service/assembly/render/rendered_message.h"

namespace contextd {

// Gives a repeated or illegal call id a new one, on the call and on its result. An id depends only on the entries
// before it, so it holds still as the request grows.
void MakeCallIdsPortable(std::vector<RenderedMessage>& messages, const Model& model);

}  // namespace contextd
