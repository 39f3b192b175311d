// Built in place of the CUDA backend where CUPTI's headers are missing, so that a program
// which uses CUDA is told apart from one which does not.
#include "core/session.h"
#include "core/system.h"

HOTWARP_EXPORT int InitializeInjection() {
  using namespace hotwarp;
  guarded([] {
    if (Session* session = Session::current()) session->spool().write(problem("no-cupti"));
  });
  return 1;
}
