#pragma once

namespace contextd {

// Makes the calling thread give way to requests, for the rest of its life.
void GiveWay();

}  // namespace contextd
