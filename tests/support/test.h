// cmocka, and assertions on hone's errors. Both macros expect a `hone_error error` in scope.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <hone/error.h>

#define assert_ok(call)                                                                                      \
    do {                                                                                                     \
        if (!(call))                                                                                         \
            fail_msg("%s: %s", #call, error.message);                                                        \
    } while (0)

#define assert_fails(call, words)                                                                            \
    do {                                                                                                     \
        assert_false(call);                                                                                  \
        if (!strstr(error.message, words))                                                                   \
            fail_msg("\"%s\" does not say \"%s\"", error.message, words);                                    \
    } while (0)
