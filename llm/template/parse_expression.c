// Recursive descent over Jinja's expressions, from atoms up to conditionals.
#include "llm/template/builtins.h"
#include "llm/template/syntax.h"

typedef enum precedence { OR, AND, NOT, COMPARISON, SUM, CONCATENATION, PRODUCT, POWER, UNARY } precedence;

typedef struct binary_rule {
    const char *symbol;
    precedence level;
    jinja_node_kind kind;
    jinja_operator operation;
} binary_rule;

static const binary_rule binary_rules[] = {
    {"or", OR, NODE_OR},
    {"and", AND, NODE_AND},
    {"==", COMPARISON, NODE_OPERATOR, JINJA_EQUAL},
    {"!=", COMPARISON, NODE_OPERATOR, JINJA_NOT_EQUAL},
    {"<", COMPARISON, NODE_OPERATOR, JINJA_LESS},
    {"<=", COMPARISON, NODE_OPERATOR, JINJA_LESS_EQUAL},
    {">", COMPARISON, NODE_OPERATOR, JINJA_GREATER},
    {">=", COMPARISON, NODE_OPERATOR, JINJA_GREATER_EQUAL},
    {"in", COMPARISON, NODE_OPERATOR, JINJA_IN},
    {"not", COMPARISON, NODE_OPERATOR, JINJA_NOT_IN},
    {"+", SUM, NODE_OPERATOR, JINJA_ADD},
    {"-", SUM, NODE_OPERATOR, JINJA_SUBTRACT},
    {"~", CONCATENATION, NODE_OPERATOR, JINJA_CONCATENATE},
    {"*", PRODUCT, NODE_OPERATOR, JINJA_MULTIPLY},
    {"/", PRODUCT, NODE_OPERATOR, JINJA_DIVIDE},
    {"//", PRODUCT, NODE_OPERATOR, JINJA_FLOOR_DIVIDE},
    {"%", PRODUCT, NODE_OPERATOR, JINJA_MODULO},
    {"**", POWER, NODE_OPERATOR, JINJA_POWER},
};

jinja_node *jinja_new_node(jinja_parser *parser, jinja_node_kind kind, jinja_node *first,
                           jinja_node *second) {
    jinja_node *node = jinja_allocate(parser->run, 1, sizeof *node);
    *node = (jinja_node){kind, parser->run->line, .children = {first, second}};
    return node;
}

static const jinja_token *advance(jinja_parser *parser) {
    parser->run->line = parser->token->line;
    return parser->token++;
}

static _Noreturn void fail_expecting(jinja_parser *parser, const char *quote, const char *wanted) {
    const jinja_token *token = advance(parser);
    const char *found_quote = token->kind == JINJA_TOKEN_END ? "" : "'";
    jinja_text found = token->value.kind == JINJA_STRING ? token->value.text : jinja_text_of("a number");
    jinja_fail(parser->run, "expected %s%s%s, not %s%.*s%s", quote, wanted, quote, found_quote,
               JINJA_SHOW(found), found_quote);
}

static bool token_is(const jinja_token *token, const char *word) {
    return (token->kind == JINJA_TOKEN_NAME || token->kind == JINJA_TOKEN_SYMBOL) &&
           jinja_is(token->value.text, word);
}

bool jinja_sees(const jinja_parser *parser, const char *word) {
    return token_is(parser->token, word);
}

bool jinja_accept(jinja_parser *parser, const char *word) {
    return jinja_sees(parser, word) && advance(parser);
}

void jinja_expect(jinja_parser *parser, const char *word) {
    if (!jinja_accept(parser, word))
        fail_expecting(parser, "'", word);
}

jinja_node *jinja_parse_name(jinja_parser *parser, jinja_node_kind kind, jinja_node *child) {
    if (parser->token->kind != JINJA_TOKEN_NAME)
        fail_expecting(parser, "", "a name");
    jinja_value name = advance(parser)->value;
    jinja_node *node = jinja_new_node(parser, kind, child, NULL);
    node->value = name;
    return node;
}

static jinja_node *new_constant(jinja_parser *parser, jinja_value value) {
    jinja_node *node = jinja_new_node(parser, NODE_CONSTANT, NULL, NULL);
    node->value = value;
    return node;
}

jinja_node *jinja_parse_items(jinja_parser *parser, const char *closer,
                              jinja_node *(*parse_item)(jinja_parser *parser)) {
    jinja_node *first = NULL, **link = &first;
    while (!jinja_sees(parser, closer)) {
        for (*link = parse_item(parser); *link;)
            link = &(*link)->next;
        if (!jinja_accept(parser, ","))
            break;
    }
    jinja_expect(parser, closer);
    return first;
}

static jinja_node *parse_member(jinja_parser *parser) {
    jinja_node *key = jinja_parse_expression(parser);
    jinja_expect(parser, ":");
    key->next = jinja_parse_expression(parser);
    return key;
}

static jinja_node *parse_argument(jinja_parser *parser) {
    if (jinja_accept(parser, "**"))
        return jinja_new_node(parser, NODE_KEYWORDS, jinja_parse_expression(parser), NULL);
    if (jinja_accept(parser, "*"))
        jinja_fail(parser->run, "unpacking arguments with * is not supported");
    if (parser->token->kind != JINJA_TOKEN_NAME || !token_is(parser->token + 1, "="))
        return jinja_parse_expression(parser);
    jinja_node *keyword = jinja_parse_name(parser, NODE_KEYWORD, NULL);
    advance(parser);
    keyword->children[0] = jinja_parse_expression(parser);
    return keyword;
}

jinja_node *jinja_parse_tuple(jinja_parser *parser, jinja_node *(*parse_item)(jinja_parser *parser)) {
    jinja_node *first = parse_item(parser), *last = first;
    if (!jinja_sees(parser, ","))
        return first;
    while (jinja_accept(parser, ",") && !jinja_sees(parser, ")") && !jinja_sees(parser, "%}") &&
           !jinja_sees(parser, "}}"))
        last = last->next = parse_item(parser);
    return jinja_new_node(parser, NODE_TUPLE, first, NULL);
}

// Strings that stand side by side are one.
static jinja_node *parse_constant(jinja_parser *parser) {
    if (parser->token->value.kind != JINJA_STRING)
        return new_constant(parser, advance(parser)->value);
    jinja_buffer text = {0};
    while (parser->token->kind == JINJA_TOKEN_CONSTANT && parser->token->value.kind == JINJA_STRING)
        jinja_append(parser->run, &text, advance(parser)->value.text);
    return new_constant(parser, jinja_string(jinja_buffer_text(&text)));
}

static jinja_node *parse_atom(jinja_parser *parser) {
    if (parser->token->kind == JINJA_TOKEN_CONSTANT)
        return parse_constant(parser);
    if (jinja_accept(parser, "true") || jinja_accept(parser, "True"))
        return new_constant(parser, jinja_boolean(true));
    if (jinja_accept(parser, "false") || jinja_accept(parser, "False"))
        return new_constant(parser, jinja_boolean(false));
    if (jinja_accept(parser, "none") || jinja_accept(parser, "None"))
        return new_constant(parser, jinja_none());
    if (jinja_accept(parser, "["))
        return jinja_new_node(parser, NODE_LIST, jinja_parse_items(parser, "]", jinja_parse_expression),
                              NULL);
    if (jinja_accept(parser, "{"))
        return jinja_new_node(parser, NODE_DICT, jinja_parse_items(parser, "}", parse_member), NULL);
    if (jinja_accept(parser, "(")) {
        jinja_node *inner = jinja_sees(parser, ")") ? jinja_new_node(parser, NODE_TUPLE, NULL, NULL)
                                                    : jinja_parse_tuple(parser, jinja_parse_expression);
        jinja_expect(parser, ")");
        return inner;
    }
    if (parser->token->kind != JINJA_TOKEN_NAME)
        fail_expecting(parser, "", "a value");
    jinja_node *variable = jinja_parse_name(parser, NODE_VARIABLE, NULL);
    variable->builtin = jinja_find_builtin(variable->value.text, JINJA_GLOBAL);
    return variable;
}

static jinja_node *parse_bound(jinja_parser *parser) {
    bool left_out = jinja_sees(parser, ":") || jinja_sees(parser, "]");
    return left_out ? new_constant(parser, jinja_none()) : jinja_parse_expression(parser);
}

static jinja_node *parse_subscript(jinja_parser *parser, jinja_node *object) {
    jinja_node *node = jinja_new_node(parser, NODE_ITEM, object, parse_bound(parser));
    if (jinja_accept(parser, ":")) {
        node->kind = NODE_SLICE;
        node->children[2] = parse_bound(parser);
        node->children[3] =
            jinja_accept(parser, ":") ? parse_bound(parser) : new_constant(parser, jinja_none());
    }
    jinja_expect(parser, "]");
    return node;
}

static jinja_node *parse_postfixes(jinja_parser *parser, jinja_node *node) {
    for (;;) {
        if (jinja_accept(parser, "[")) {
            node = parse_subscript(parser, node);
        } else if (jinja_accept(parser, "(")) {
            node = jinja_new_node(parser, NODE_CALL, node, NULL);
            node->children[1] = jinja_parse_items(parser, ")", parse_argument);
        } else if (!jinja_accept(parser, ".")) {
            return node;
        } else if (parser->token->value.kind == JINJA_INTEGER) {
            node = jinja_new_node(parser, NODE_ITEM, node, parse_constant(parser));
        } else {
            node = jinja_parse_name(parser, NODE_ATTRIBUTE, node);
            node->builtin = jinja_find_builtin(node->value.text, JINJA_METHODS);
        }
    }
}

jinja_node *jinja_parse_filter(jinja_parser *parser, jinja_node *subject) {
    jinja_node *filter = jinja_parse_name(parser, NODE_FILTER, subject);
    filter->builtin = jinja_find_builtin(filter->value.text, JINJA_FILTER);
    if (jinja_accept(parser, "("))
        filter->children[1] = jinja_parse_items(parser, ")", parse_argument);
    return filter;
}

// A test's one argument needs no parentheses: `x is divisibleby 3`.
static bool sees_bare_argument(const jinja_parser *parser) {
    if (parser->token->kind == JINJA_TOKEN_NAME)
        return !jinja_sees(parser, "else") && !jinja_sees(parser, "or") && !jinja_sees(parser, "and");
    return parser->token->kind == JINJA_TOKEN_CONSTANT || jinja_sees(parser, "[") || jinja_sees(parser, "{");
}

static jinja_node *parse_test(jinja_parser *parser, jinja_node *subject) {
    bool negated = jinja_accept(parser, "not");
    jinja_node *test = jinja_parse_name(parser, NODE_TEST, subject);
    test->builtin = jinja_find_builtin(test->value.text, JINJA_TEST);
    if (jinja_accept(parser, "("))
        test->children[1] = jinja_parse_items(parser, ")", parse_argument);
    else if (sees_bare_argument(parser))
        test->children[1] = parse_postfixes(parser, parse_atom(parser));
    return negated ? jinja_new_node(parser, NODE_NOT, test, NULL) : test;
}

static jinja_node *parse_signed(jinja_parser *parser) {
    bool negative = jinja_accept(parser, "-");
    if (!negative && !jinja_accept(parser, "+"))
        return parse_postfixes(parser, parse_atom(parser));
    jinja_enter(parser->run);
    jinja_node *node = jinja_new_node(parser, NODE_OPERATOR, new_constant(parser, jinja_integer(0)), NULL);
    node->operation = negative ? JINJA_SUBTRACT : JINJA_ADD;
    node->children[1] = parse_signed(parser);
    jinja_leave(parser->run);
    return node;
}

static jinja_node *parse_filtered(jinja_parser *parser) {
    for (jinja_node *node = parse_signed(parser);;) {
        if (jinja_accept(parser, "|"))
            node = jinja_parse_filter(parser, node);
        else if (jinja_accept(parser, "is"))
            node = parse_test(parser, node);
        else
            return node;
    }
}

static const binary_rule *accept_operator(jinja_parser *parser, precedence lowest) {
    for (const binary_rule *rule = binary_rules; rule < binary_rules + COUNT_OF(binary_rules); rule++) {
        if (rule->level < lowest || !jinja_accept(parser, rule->symbol))
            continue;
        if (rule->operation == JINJA_NOT_IN)
            jinja_expect(parser, "in");
        return rule;
    }
    return NULL;
}

// An expression whose operators bind at least as tightly as `lowest`.
static jinja_node *parse_operators(jinja_parser *parser, precedence lowest) {
    jinja_enter(parser->run);
    jinja_node *left = lowest <= NOT && jinja_accept(parser, "not")
                           ? jinja_new_node(parser, NODE_NOT, parse_operators(parser, NOT), NULL)
                           : parse_filtered(parser);
    jinja_node *compared = NULL; // a < b < c means a < b and b < c
    for (const binary_rule *rule; (rule = accept_operator(parser, lowest));) {
        bool chained = compared && rule->level == COMPARISON;
        jinja_node *node = jinja_new_node(parser, rule->kind, chained ? compared : left, NULL);
        node->operation = rule->operation;
        node->children[1] = parse_operators(parser, rule->level + 1);
        compared = rule->level == COMPARISON ? node->children[1] : NULL;
        left = chained ? jinja_new_node(parser, NODE_AND, left, node) : node;
    }
    jinja_leave(parser->run);
    return left;
}

jinja_node *jinja_parse_unconditional(jinja_parser *parser) {
    return parse_operators(parser, OR);
}

jinja_node *jinja_parse_expression(jinja_parser *parser) {
    jinja_enter(parser->run);
    jinja_node *node = jinja_parse_unconditional(parser);
    while (jinja_accept(parser, "if")) {
        node = jinja_new_node(parser, NODE_CONDITIONAL, jinja_parse_unconditional(parser), node);
        if (jinja_accept(parser, "else"))
            node->children[2] = jinja_parse_expression(parser);
    }
    jinja_leave(parser->run);
    return node;
}
