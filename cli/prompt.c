#include "prompt.h"

#include <errno.h>

char *prompt_read_stream(FILE *stream, const char *name, size_t *length, hone_error *error) {
    enum { BLOCK = 1 << 16 };
    LIST(char) text = {0};
    bool ok = true;
    for (size_t got = BLOCK; ok && got == BLOCK; text.count += got) {
        ok = LIST_RESERVE(&text, text.count + BLOCK + 1, error);
        got = ok ? fread(text.items + text.count, 1, BLOCK, stream) : 0;
    }
    if (!ok || (ferror(stream) && !HONE_FAIL(error, HONE_IO, "cannot read %s: %s", name, strerror(errno)))) {
        free(text.items);
        return NULL;
    }
    text.items[ *length = text.count] = '\0';
    return text.items;
}

char *prompt_read(const options *given, size_t *length, hone_error *error) {
    const char *path = given->prompt_file.text;
    if (path && given->prompt.given) {
        hone_error_set(error, WRONG_USAGE, "give the prompt with -p or with -f, not both");
        return NULL;
    }
    if (!path) {
        const char *text = given->prompt.given ? given->prompt.text : "";
        *length = strlen(text);
        return copy_string(text, error);
    }
    if (!strcmp(path, "-"))
        return prompt_read_stream(stdin, "standard input", length, error);
    FILE *file = fopen(path, "rb");
    if (!file) {
        hone_error_set(error, HONE_IO, "cannot open %s: %s", path, strerror(errno));
        return NULL;
    }
    char *text = prompt_read_stream(file, path, length, error);
    fclose(file);
    return text;
}
