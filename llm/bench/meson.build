llm_sources += files('bench.c')
