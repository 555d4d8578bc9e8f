llm_sources += files('text.c')
