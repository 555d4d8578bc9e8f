#include "llm/template/lexer.h"

#include <errno.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

typedef struct lexer {
    jinja_run *run;
    const char *begin, *at, *end; // *end is a NUL
    LIST(jinja_token) tokens;
} lexer;

static void add_token(lexer *lex, jinja_token_kind kind, jinja_value value) {
    lex->tokens.items = jinja_grow(lex->run, lex->tokens.items, lex->tokens.count, &lex->tokens.capacity,
                                   sizeof *lex->tokens.items);
    lex->tokens.items[lex->tokens.count++] = (jinja_token){kind, lex->run->line, value};
}

static jinja_text between(const char *begin, const char *end) {
    return (jinja_text){begin, (size_t)(end - begin)};
}

static bool begins_with(const char *at, const char *word) {
    return !strncmp(at, word, strlen(word));
}

static void move_to(lexer *lex, const char *place) {
    for (; lex->at < place; lex->at++)
        lex->run->line += *lex->at == '\n';
}

static void take(lexer *lex, jinja_token_kind kind, size_t length) {
    add_token(lex, kind, jinja_string(between(lex->at, lex->at + length)));
    lex->at += length;
}

static void skip_space(lexer *lex) {
    move_to(lex, jinja_strip(lex->run, between(lex->at, lex->end), NULL, JINJA_LEFT).bytes);
}

// The character that up to `most` digits spell, of which there must be `least`.
static int32_t read_code(lexer *lex, int base, size_t least, size_t most) {
    char digits[9] = "";
    memcpy(digits, lex->at, strnlen(lex->at, most));
    size_t count = strspn(digits, base == 8 ? "01234567" : DIGITS "abcdefABCDEF");
    long code = strtol(digits, NULL, base);
    if (count < least || code > 0x10ffff)
        jinja_fail(lex->run, "a string has a malformed escape");
    lex->at += count;
    return (int32_t)code;
}

// Reads what follows a backslash. As in Python, an unknown escape stays as it is written.
static void read_escape(lexer *lex, jinja_buffer *text) {
    static const char letters[] = "\\'\"ntrabfv", meanings[] = "\\'\"\n\t\r\a\b\f\v";
    char letter = *lex->at;
    const char *named = memchr(letters, letter, sizeof letters - 1);
    size_t hex_digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    int32_t character = '\\';
    if (named || hex_digits || letter == '\n')
        move_to(lex, lex->at + 1);
    if (named)
        character = (uint8_t)meanings[named - letters];
    else if (hex_digits)
        character = read_code(lex, 16, hex_digits, hex_digits);
    else if (letter >= '0' && letter <= '7')
        character = read_code(lex, 8, 1, 3);
    if (letter != '\n')
        jinja_append_character(lex->run, text, character, jinja_text_of(""));
}

static void read_string(lexer *lex) {
    const char stops[] = {*lex->at++, '\\', 0};
    jinja_buffer text = {0};
    for (;;) {
        const char *stop = lex->at + strcspn(lex->at, stops);
        if (!*stop)
            jinja_fail(lex->run, "a string is never closed");
        jinja_append(lex->run, &text, between(lex->at, stop));
        move_to(lex, stop + 1);
        if (*stop != '\\')
            break;
        read_escape(lex, &text);
    }
    add_token(lex, JINJA_TOKEN_CONSTANT, jinja_string(jinja_buffer_text(&text)));
}

static void read_number(lexer *lex) {
    char *end;
    errno = 0;
    jinja_value number = jinja_integer(strtoll(lex->at, &end, 10));
    bool is_index = lex->at[-1] == '.'; // as in pairs.0.1
    if (!is_index && (*end == 'e' || *end == 'E' || (*end == '.' && strspn(end + 1, DIGITS))))
        number = jinja_float(strtod(lex->at, &end));
    else if (errno)
        jinja_fail(lex->run, "integers of more than 64 bits are not supported");
    add_token(lex, JINJA_TOKEN_CONSTANT, number);
    lex->at = end;
}

static void read_token(lexer *lex, int *open_braces) {
    static const char *const pairs[] = {"==", "!=", "<=", ">=", "//", "**"};
    char first = *lex->at;
    if (first == '"' || first == '\'') {
        read_string(lex);
    } else if (strchr(DIGITS, first)) {
        read_number(lex);
    } else if (strchr(LETTERS, first)) {
        take(lex, JINJA_TOKEN_NAME, strspn(lex->at, LETTERS DIGITS));
    } else {
        size_t length = 0;
        jinja_next_character(between(lex->at, lex->end), &length);
        for (size_t i = 0; i < COUNT_OF(pairs); i++)
            length += begins_with(lex->at, pairs[i]);
        *open_braces += (first == '{') - (first == '}');
        take(lex, JINJA_TOKEN_SYMBOL, length);
    }
}

// Moves past the end of a tag if it stands here. A minus before it takes all white space after it; the end
// of a statement or a comment takes one line break, unless it has a plus.
static bool close_tag(lexer *lex, const char *closer) {
    bool is_output = closer[0] == '}';
    bool minus = *lex->at == '-', plus = *lex->at == '+' && !is_output;
    if (!begins_with(lex->at + minus + plus, closer))
        return false;
    lex->at += minus + plus + 2;
    if (minus)
        skip_space(lex);
    else if (!is_output && !plus && *lex->at == '\n')
        move_to(lex, lex->at + 1);
    return true;
}

static void read_tag(lexer *lex) {
    char kind = lex->at[1];
    const char *closer = kind == '{' ? "}}" : kind == '%' ? "%}" : "#}";
    int first_line = lex->run->line, open_braces = 0;
    if (kind != '#')
        add_token(lex, JINJA_TOKEN_SYMBOL, jinja_string(between(lex->at, lex->at + 2)));
    lex->at += 2 + (lex->at[2] == '-' || lex->at[2] == '+');
    for (skip_space(lex); open_braces > 0 || !close_tag(lex, closer); skip_space(lex)) {
        if (!*lex->at) {
            lex->run->line = first_line;
            jinja_fail(lex->run, "'{%c' is never closed", kind);
        }
        if (kind == '#')
            lex->at++;
        else
            read_token(lex, &open_braces);
    }
    if (kind != '#')
        add_token(lex, JINJA_TOKEN_SYMBOL, jinja_word(closer));
}

// Reads the text up to a tag, or to the end. A minus in the tag takes all white space before it; a statement
// or a comment takes its indentation, unless it has a plus.
static void read_text(lexer *lex, const char *tag) {
    jinja_text text = between(lex->at, tag);
    if (*tag && tag[2] == '-') {
        text = jinja_strip(lex->run, text, NULL, JINJA_RIGHT);
    } else if (*tag && tag[1] != '{' && tag[2] != '+') {
        const char *line = tag;
        while (line > lex->at && line[-1] != '\n')
            line--;
        if ((line == lex->begin || line[-1] == '\n') &&
            !jinja_strip(lex->run, between(line, tag), NULL, JINJA_LEFT).length)
            text = between(lex->at, line);
    }
    if (text.length)
        add_token(lex, JINJA_TOKEN_TEXT, jinja_string(text));
    move_to(lex, tag);
}

static const char *next_tag(const lexer *lex) {
    const char *at = lex->at;
    while (*at && !(at[0] == '{' && (at[1] == '{' || at[1] == '%' || at[1] == '#')))
        at++;
    return at;
}

const jinja_token *jinja_lex(jinja_run *run, const char *source) {
    // Jinja reads every kind of line break as \n, and drops the last one.
    char *copy = jinja_allocate(run, strlen(source) + 1, 1), *end = copy;
    for (; *source; source++)
        if (!begins_with(source, "\r\n"))
            *end++ = *source == '\r' ? '\n' : *source;
    end -= end > copy && end[-1] == '\n';
    *end = 0;

    lexer lex = {run, copy, copy, end};
    run->line = 1;
    for (read_text(&lex, next_tag(&lex)); *lex.at; read_text(&lex, next_tag(&lex)))
        read_tag(&lex);
    add_token(&lex, JINJA_TOKEN_END, jinja_word("the end of the template"));
    return lex.tokens.items;
}
