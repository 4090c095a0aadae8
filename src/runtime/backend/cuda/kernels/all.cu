// Every kernel. `.ci/compile_kernels.py` turns this file into all.ptx, which the program embeds.
//
// The kernels use only barriers and static shared memory, so that tests/cuda can run them on a CPU.
// Each sums in an order that no other row of the batch can change. The compiler is told not to fuse
// a product and a sum, since it might fuse them in one variant of a kernel and not in another.

#include "common.cuh"

#include "attention.cu"
#include "buffers.cu"
#include "heads.cu"
#include "product.cu"
#include "recurrence.cu"
#include "tree.cu"
