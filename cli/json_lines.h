// Results as JSON Lines on standard output. A line is valid JSON whatever it is given:
//
//     line_begin("step");
//     line_number("loss", loss);
//     return line_end(error);
#pragma once

#include <hone/error.h>

// The line's first member is "event", unless that is NULL.
void line_begin(const char *event);
// Flushes the line. False if this or any earlier write failed.
bool line_end(hone_error *error);

// NaN and the infinities become null.
void line_number(const char *key, double value);
void line_integer(const char *key, int64_t value);
void line_flag(const char *key, bool value);
// NULL becomes null, and bytes that are not UTF-8 become U+FFFD.
void line_text(const char *key, const char *text);
void line_ids(const char *key, const int32_t *ids, size_t count);
// The members between these two form an object.
void line_object_begin(const char *key);
void line_object_end(void);
