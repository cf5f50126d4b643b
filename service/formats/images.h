#pragma once

#include "contextd/v1/message.pb.h"

namespace contextd {

// Sets the size from the header of a PNG, JPEG or GIF in a data: URL. Leaves it unset for anything else.
void MeasureImage(v1::Image& image);

}  // namespace contextd
