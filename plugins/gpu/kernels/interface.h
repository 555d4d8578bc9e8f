// What the kernels' parameters are written in. It serves the host, and device code after its dialect.
#ifndef HONE_KERNELS_INTERFACE_H
#define HONE_KERNELS_INTERFACE_H

#ifndef DEVICE
#include <stdint.h>
#define STRUCT(name)                                                                                         \
    typedef struct name name;                                                                                \
    struct name
#define CONSTANT(name, value) enum { name = (value) }
#endif

CONSTANT(OCTET, 8);
CONSTANT(GROUP_THREADS, 128); // unless the kernel's row says otherwise

// For a backend's entry points, which define VIEW: a kernel with n operands is given VIEWS_n.
#define VIEWS_1 VIEW(0)
#define VIEWS_2 VIEWS_1, VIEW(1)
#define VIEWS_3 VIEWS_2, VIEW(2)
#define VIEWS_4 VIEWS_3, VIEW(3)
#define VIEWS_5 VIEWS_4, VIEW(4)
#define VIEWS_6 VIEWS_5, VIEW(5)
#define VIEWS_7 VIEWS_6, VIEW(6)
#define VIEWS_8 VIEWS_7, VIEW(7)
#define VIEWS_9 VIEWS_8, VIEW(8)
#define VIEWS_10 VIEWS_9, VIEW(9)

#endif
