// The {% statements %}. Each function starts after its keyword, and stops before its last "%}".
#include "llm/template/syntax.h"

static jinja_node *parse_statements(jinja_parser *parser);

// What stands between this tag and the one that continues or closes it, whose keyword comes next.
static jinja_node *parse_body(jinja_parser *parser) {
    int line = parser->run->line;
    jinja_expect(parser, "%}");
    jinja_enter(parser->run);
    jinja_node *body = parse_statements(parser);
    jinja_leave(parser->run);
    if (parser->token->kind == JINJA_TOKEN_END) {
        parser->run->line = line;
        jinja_fail(parser->run, "this block is never closed");
    }
    return body;
}

// A body that `break` and `continue` cannot leave.
static jinja_node *parse_sealed_body(jinja_parser *parser, const char *closer) {
    int open_loops = parser->open_loops;
    parser->open_loops = 0;
    jinja_node *body = parse_body(parser);
    parser->open_loops = open_loops;
    jinja_expect(parser, closer);
    return body;
}

static jinja_node *parse_if(jinja_parser *parser) {
    jinja_node *first = NULL, **otherwise = &first;
    do {
        jinja_node *node = jinja_new_node(parser, NODE_IF, jinja_parse_expression(parser), NULL);
        node->children[1] = parse_body(parser);
        *otherwise = node;
        otherwise = &node->children[2];
    } while (jinja_accept(parser, "elif"));
    if (jinja_accept(parser, "else"))
        *otherwise = parse_body(parser);
    jinja_expect(parser, "endif");
    return first;
}

// A name, a namespace's attribute, or several in parentheses.
static jinja_node *parse_target(jinja_parser *parser) {
    if (!jinja_accept(parser, "(")) {
        jinja_node *variable = jinja_parse_name(parser, NODE_VARIABLE, NULL);
        return jinja_accept(parser, ".") ? jinja_parse_name(parser, NODE_ATTRIBUTE, variable) : variable;
    }
    jinja_enter(parser->run);
    jinja_node *target = jinja_parse_tuple(parser, parse_target);
    jinja_leave(parser->run);
    jinja_expect(parser, ")");
    return target;
}

static jinja_node *parse_for(jinja_parser *parser) {
    jinja_node *node = jinja_new_node(parser, NODE_FOR, jinja_parse_tuple(parser, parse_target), NULL);
    jinja_expect(parser, "in");
    node->children[1] = jinja_parse_tuple(parser, jinja_parse_unconditional);
    if (jinja_accept(parser, "if"))
        node->children[2] = jinja_parse_expression(parser);
    if (jinja_accept(parser, "recursive"))
        jinja_fail(parser->run, "recursive loops are not supported");
    parser->open_loops++;
    node->children[3] = parse_body(parser);
    parser->open_loops--;
    if (jinja_accept(parser, "else"))
        node->children[4] = parse_body(parser);
    jinja_expect(parser, "endfor");
    return node;
}

// The text of a body, passed through any filters that its tag names.
static jinja_node *parse_capture(jinja_parser *parser, bool filtered, const char *closer) {
    jinja_node *capture = jinja_new_node(parser, NODE_CAPTURE, NULL, NULL), *value = capture;
    for (; filtered; filtered = jinja_accept(parser, "|"))
        value = jinja_parse_filter(parser, value);
    capture->children[0] = parse_sealed_body(parser, closer);
    return value;
}

static jinja_node *parse_set(jinja_parser *parser) {
    jinja_node *node = jinja_new_node(parser, NODE_SET, jinja_parse_tuple(parser, parse_target), NULL);
    node->children[1] = jinja_accept(parser, "=")
                            ? jinja_parse_tuple(parser, jinja_parse_expression)
                            : parse_capture(parser, jinja_accept(parser, "|"), "endset");
    return node;
}

static jinja_node *parse_parameter(jinja_parser *parser) {
    jinja_node *parameter = jinja_parse_name(parser, NODE_KEYWORD, NULL);
    if (jinja_accept(parser, "="))
        parameter->children[0] = jinja_parse_expression(parser);
    return parameter;
}

static jinja_node *parse_macro(jinja_parser *parser) {
    jinja_node *node = jinja_parse_name(parser, NODE_MACRO, NULL);
    jinja_expect(parser, "(");
    node->children[0] = jinja_parse_items(parser, ")", parse_parameter);
    node->children[1] = parse_sealed_body(parser, "endmacro");
    return node;
}

static jinja_node *parse_filter_block(jinja_parser *parser) {
    return jinja_new_node(parser, NODE_OUTPUT, parse_capture(parser, true, "endfilter"), NULL);
}

// transformers' mark on the assistant's text, which changes no output.
static jinja_node *parse_generation(jinja_parser *parser) {
    return jinja_new_node(parser, NODE_OUTPUT, parse_capture(parser, false, "endgeneration"), NULL);
}

static jinja_node *parse_jump(jinja_parser *parser) {
    jinja_text keyword = parser->token[-1].value.text;
    if (!parser->open_loops)
        jinja_fail(parser->run, "'%.*s' is outside a loop", JINJA_SHOW(keyword));
    return jinja_new_node(parser, jinja_is(keyword, "break") ? NODE_BREAK : NODE_CONTINUE, NULL, NULL);
}

static const struct {
    const char *keyword;
    jinja_node *(*parse)(jinja_parser *parser);
} statements[] = {
    {"if", parse_if},
    {"for", parse_for},
    {"set", parse_set},
    {"macro", parse_macro},
    {"filter", parse_filter_block},
    {"generation", parse_generation},
    {"break", parse_jump},
    {"continue", parse_jump},
};

// NULL at the end of the template, and at a keyword that continues or closes a block.
static jinja_node *parse_statement(jinja_parser *parser) {
    jinja_node *node = NULL;
    if (parser->token->kind == JINJA_TOKEN_TEXT) {
        node = jinja_new_node(parser, NODE_CONSTANT, NULL, NULL);
        node->value = parser->token++->value;
        return jinja_new_node(parser, NODE_OUTPUT, node, NULL);
    }
    if (jinja_accept(parser, "{{")) {
        node = jinja_new_node(parser, NODE_OUTPUT, jinja_parse_tuple(parser, jinja_parse_expression), NULL);
        jinja_expect(parser, "}}");
        return node;
    }
    if (!jinja_accept(parser, "{%"))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        if (jinja_accept(parser, statements[i].keyword)) {
            node = statements[i].parse(parser);
            jinja_expect(parser, "%}");
            return node;
        }
    }
    jinja_text keyword = jinja_parse_name(parser, NODE_VARIABLE, NULL)->value.text;
    if (!jinja_is(keyword, "else") && !jinja_is(keyword, "elif") && strncmp(keyword.bytes, "end", 3) != 0)
        jinja_fail(parser->run, "the statement '%.*s' is not supported", JINJA_SHOW(keyword));
    parser->token--;
    return NULL;
}

static jinja_node *parse_statements(jinja_parser *parser) {
    jinja_node *first = NULL;
    for (jinja_node **link = &first; (*link = parse_statement(parser));)
        link = &(*link)->next;
    return first;
}

const jinja_node *jinja_parse(jinja_run *run, const char *source) {
    jinja_parser parser = {run, jinja_lex(run, source)};
    const jinja_node *first = parse_statements(&parser);
    if (parser.token->kind != JINJA_TOKEN_END)
        jinja_fail(run, "'%.*s' belongs to no open block", JINJA_SHOW(parser.token->value.text));
    return first;
}
