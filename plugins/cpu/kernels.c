// One instruction set's table of ops.
#include "kernels.h"

#define DECLARE(name, inputs, attributes) extern const cpu_op ISA(cpu_##name);
CPU_OPS(DECLARE)

#define ROW(name, inputs, attributes) &ISA(cpu_##name),
const cpu_op *const ISA(cpu_ops)[] = {CPU_OPS(ROW)};
