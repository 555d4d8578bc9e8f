llm_sources += files(
  'builtins.c', 'builtins_list.c', 'builtins_string.c', 'evaluate.c', 'execute.c', 'jinja.c', 'lexer.c',
  'operators.c', 'parse_expression.c', 'parse_statement.c', 'print.c', 'run.c', 'text.c', 'value.c')
