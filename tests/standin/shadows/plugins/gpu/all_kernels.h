// One file of kernels is compiled at a time, so that each has its own shared memory to poison.
#include KERNEL_FILE
