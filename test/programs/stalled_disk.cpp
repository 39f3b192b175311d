// Writes a large module and then calls to a spool whose file is a pipe, which nobody reads until all are written.
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "core/spool/spool.h"

using namespace hotwarp;

int main(int, char** arguments) {
  mkfifo(arguments[1], 0600);
  Spool& spool = *new Spool(arguments[1]);
  spool.handOver(record::Module{1, spool.intern("library"), 0}, std::string((40 << 20) + 3, 'c'));
  for (uint32_t index = 0; index < 1000; ++index)
    spool.write(record::Call{1, 2, spool.intern("launch"), 1, index, 0, 0, 0});
  std::puts("all written");
  std::fflush(stdout);
  spool.sync();
  _exit(0);
}
