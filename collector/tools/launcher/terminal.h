#pragma once

namespace hotwarp::launcher {

// Turns our standard output and error into a terminal, for the program to inherit: the C library and Python hold back
// what goes to a pipe until their buffers fill. What is printed there is copied to the former standard output.
// Where no terminal can be had, nothing changes.
void printThroughTerminal();

}  // namespace hotwarp::launcher
