llm_sources += files('fit.c', 'quantize.c')
