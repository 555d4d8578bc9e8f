llm_sources += files('answer.c', 'builtin.c', 'format.c', 'numbers.c', 'render.c', 'sequences.c')
