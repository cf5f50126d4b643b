#pragma once

#include <string>

namespace contextd {

// Prints the address, opens it in a browser if someone is at the terminal, and waits for a signal to stop.
void ShowUntilStopped(const std::string& url);

}  // namespace contextd
