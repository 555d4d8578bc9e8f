llm_sources += files('batch.c', 'conversation.c', 'generator.c', 'history.c', 'lanes.c', 'reply.c', 'sampler.c', 'score.c')
