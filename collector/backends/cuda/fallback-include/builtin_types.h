// Stands in for the CUDA runtime's header where only CUPTI's and the driver's are installed, as with
// pip wheels. CUPTI's headers include it, but the parts that we use need nothing from it.
#pragma once
