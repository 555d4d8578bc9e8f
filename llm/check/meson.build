llm_sources += files('cases.c', 'check.c', 'operands.c', 'trial.c')
