llm_sources += files('metadata.c')
