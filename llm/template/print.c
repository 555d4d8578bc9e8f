#include "llm/template/print.h"

#include "llm/template/operators.h"
#include <inttypes.h>
#include <math.h>
#include <utf8proc.h>

// Writes JSON, or else what repr() gives. The two differ only in spelling.
typedef struct printer {
    jinja_run *run;
    jinja_buffer out;
    bool json;
    jinja_json_style style;
    int level;
} printer;

static void write_value(printer *p, jinja_value value);

static void write_word(printer *p, const char *word) {
    jinja_append_word(p->run, &p->out, word);
}

// The fewest digits that read back as the same number.
static void write_float(printer *p, double real) {
    if (!isfinite(real)) {
        write_word(p, real < 0 ? "-" : "");
        write_word(p, isnan(real) ? (p->json ? "NaN" : "nan") : (p->json ? "Infinity" : "inf"));
        return;
    }
    char text[48];
    int decimals = -1;
    do {
        jinja_spend(p->run, 16);
        snprintf(text, sizeof text, "%.*e", ++decimals, real);
    } while (decimals < 16 && strtod(text, NULL) != real);
    int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent >= -4 && exponent < 16)
        snprintf(text, sizeof text, "%.*f", MAX(decimals - exponent, 1), real);
    write_word(p, text);
}

static bool is_printable(int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return character == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

// False if the character stands for itself.
static bool escape(const printer *p, int32_t character, char quote, char escaped[static 16]) {
    static const char plain[] = "\\\n\r\t\b\f", letters[] = "\\nrtbf";
    if (character >= ' ' && character < 0x7f && character != quote && character != '\\')
        return false;
    const char *named = character < 0x80 ? memchr(plain, character, p->json ? 6 : 4) : NULL;
    unsigned code = (unsigned)character;
    if (named || character == quote)
        snprintf(escaped, 16, "\\%c", named ? letters[named - plain] : quote);
    else if (p->json ? character >= ' ' && !p->style.ascii : is_printable(character))
        return false;
    else if (code > 0xffff && p->json)
        snprintf(escaped, 16, "\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10 & 0x3ff),
                 0xdc00 + (code & 0x3ff));
    else if (code > 0xffff)
        snprintf(escaped, 16, "\\U%08x", code);
    else
        snprintf(escaped, 16, p->json || code > 0xff ? "\\u%04x" : "\\x%02x", code);
    return true;
}

static void write_quoted(printer *p, jinja_text text) {
    bool double_quotes =
        p->json || (memchr(text.bytes, '\'', text.length) && !memchr(text.bytes, '"', text.length));
    const char *quote = double_quotes ? "\"" : "'";
    write_word(p, quote);
    size_t written = 0;
    for (size_t begin = 0, end = 0; begin < text.length; begin = end) {
        char escaped[16];
        if (!escape(p, jinja_next_character(text, &end), *quote, escaped))
            continue;
        jinja_append(p->run, &p->out, jinja_slice(text, written, begin));
        jinja_append_for(p->run, &p->out, escaped, jinja_slice(text, begin, end));
        written = end;
    }
    jinja_append(p->run, &p->out, jinja_slice(text, written, text.length));
    write_word(p, quote);
}

static void write_line_break(printer *p) {
    if (!p->style.indent)
        return;
    write_word(p, "\n");
    for (int i = 0; i < p->level; i++)
        jinja_append(p->run, &p->out, *p->style.indent);
}

static void write_member(printer *p, jinja_value key, jinja_value value) {
    bool needs_quotes = p->json && key.kind != JINJA_STRING;
    write_word(p, needs_quotes ? "\"" : "");
    write_value(p, key);
    write_word(p, needs_quotes ? "\"" : "");
    jinja_append(p->run, &p->out, p->style.key_separator);
    write_value(p, value);
}

static void write_container(printer *p, jinja_value value) {
    bool is_dict = value.kind == JINJA_DICT, is_tuple = value.kind == JINJA_TUPLE && !p->json;
    jinja_list items = is_dict ? jinja_pairs(p->run, value.dict) : value.list;
    if (is_dict && p->style.sort_keys)
        items = jinja_sort(p->run, items, items, false);

    write_word(p, is_dict ? "{" : is_tuple ? "(" : "[");
    jinja_enter(p->run);
    p->level++;
    for (size_t i = 0; i < items.count; i++) {
        if (i)
            jinja_append(p->run, &p->out, p->style.item_separator);
        write_line_break(p);
        if (is_dict)
            write_member(p, items.items[i].list.items[0], items.items[i].list.items[1]);
        else
            write_value(p, items.items[i]);
    }
    p->level--;
    jinja_leave(p->run);
    if (items.count)
        write_line_break(p);
    write_word(p, is_dict ? "}" : !is_tuple ? "]" : items.count == 1 ? ",)" : ")");
}

static void write_value(printer *p, jinja_value value) {
    static const char *const booleans[2][2] = {{"False", "True"}, {"false", "true"}};
    char digits[24];
    switch (value.kind) {
    case JINJA_NONE:
        write_word(p, p->json ? "null" : "None");
        break;
    case JINJA_BOOLEAN:
        write_word(p, booleans[p->json][value.integer]);
        break;
    case JINJA_INTEGER:
        snprintf(digits, sizeof digits, "%" PRId64, value.integer);
        write_word(p, digits);
        break;
    case JINJA_FLOAT:
        write_float(p, value.real);
        break;
    case JINJA_STRING:
        write_quoted(p, value.text);
        break;
    case JINJA_LIST:
    case JINJA_TUPLE:
    case JINJA_DICT:
        write_container(p, value);
        break;
    default:
        jinja_reject(p->run, value, "something that can be printed");
    }
}

jinja_text jinja_print(jinja_run *run, jinja_value value) {
    if (value.kind == JINJA_STRING)
        return value.text;
    printer p = {run, .style = {jinja_text_of(", "), jinja_text_of(": ")}};
    if (value.kind != JINJA_UNDEFINED)
        write_value(&p, value);
    return jinja_buffer_text(&p.out);
}

jinja_text jinja_print_json(jinja_run *run, jinja_value value, const jinja_json_style *style) {
    printer p = {run, .json = true, .style = *style};
    write_value(&p, value);
    return jinja_buffer_text(&p.out);
}
