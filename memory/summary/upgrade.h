#pragma once

#include "contextd/storage/digest.pb.h"

// Brings what an earlier release stored into today's form. The store calls these as it reads, so nothing else knows
// another form.
namespace contextd {

void Upgrade(storage::Digest& digest);

// For a model's summary that no fold has taken yet.
void UpgradeDraft(storage::Summary& draft);

}  // namespace contextd
